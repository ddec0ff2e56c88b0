---@meta

local process = {}

---@class neap.Process
local Process = {}

---Nothing while it runs.
---@return integer? status as a shell gives it
---@return string? signal the name of the one that ended it
function Process:ending() end

---Sends it Ctrl-C.
function Process:interrupt() end

---Ends it and whatever it started, and waits for it.
function Process:kill() end

---Starts a program with no shell between. It dies with this one. One that cannot be started ends with status 127.
---@param words string[]
---@param log string the file for its output and errors
---@return neap.Process
function process.start(words, log) end

return process
