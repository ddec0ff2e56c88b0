---@meta

local host = {}

---Neap's version, as in "0.1.0".
---@type string
host.version = ""

---The instruction set in use.
---@type "baseline"|"avx2"|"avx512"
host.isa = "baseline"

---The text of the bundled scenes, experiments and models, by their paths in the source tree.
---@type table<string, string>
host.bundled = {}

---The number of threads, after setting it if a count is given.
---@param count integer?
---@return integer
function host.threads(count) end

---Seconds on a monotonic clock.
---@return number
function host.clock() end

---Ctrl-C raises the error "interrupted" wherever the program is. While deferred it only sets `interrupted()`, for a
---loop that saves before it stops. A second Ctrl-C always exits.
---@param deferred boolean
---@return boolean was_deferred
function host.defer_interrupts(deferred) end

---Whether Ctrl-C was pressed since `clear_interrupt`.
---@return boolean
function host.interrupted() end

function host.clear_interrupt() end

---From now on Ctrl-C is raised in the user's code again and again, until it is cleared, so that no `pcall` holds it up.
---@param survives boolean? whether a second Ctrl-C raises too, instead of exiting
function host.insist_on_interrupts(survives) end

---The text of the library's files, by paths such as "neap/nn/init.lua".
---@return table<string, string>
function host.sources() end

---Loads a part of the program that needs libraries of its own, which would slow every start.
---@param name "editor"|"jupyter"
---@return any
function host.extension(name) end

---Ctrl-C cuts it short.
---@param seconds number
function host.sleep(seconds) end

---Goes on as two processes, of which the child dies with its parent. No threads may have run yet.
---@return integer? child nil in the child
function host.fork() end

---Whether a child has ended. Ask no more once it has.
---@param child integer
---@param kills boolean? whether to end it first
---@return boolean
function host.reap(child, kills) end

return host
