-- Random numbers that do not depend on how a run got where it is. Each step of a loop restarts the stream from the
-- loop's key and its own number, so a resumed run draws what an unbroken one does, with no state to save.

local random = require "neap.native.random"

local seeding = {}

---Draws a key from the stream.
---@return integer
function seeding.key()
  return random.randint({ 1 }, 0, 2 ^ 52)[1]
end

---@param key integer
---@param step integer|string or the name of a stage, which then does not depend on those that ran before it
function seeding.restart(key, step)
  random.seed(random.hash(key, step))
end

return seeding
