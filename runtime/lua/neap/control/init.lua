-- neap.control: lowers an energy over initial states, sequences of actions or policies, in any world.

local minimize = require "neap.control.minimize"
local policy = require "neap.control.policy"
local task = require "neap.control.task"

return { minimize = minimize.minimize, task = task.new, policy = policy.new, load = policy.load }
