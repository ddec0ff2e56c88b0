-- What a prompt should know of the script that is running. It is apart from the prompts, so that a run need not load
-- them.

local running = {}

---Beside a frame's own: an experiment's `p` and `run`.
---@type table<string, any>
running.variables = {}

---@type neap.Stepper?
running.stepper = nil

---Whether a prompt will follow the script.
running.is_interactive = false

running.skips_breakpoints = false

---The flags that the runs which this one starts get too.
---@type string[]
running.inherited = {}

return running
