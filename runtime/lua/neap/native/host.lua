---@meta

local host = {}

---@type string
host.version = ""

---The instruction set in use.
---@type "baseline"|"avx2"|"avx512"
host.isa = "baseline"

---The text of the bundled scenes and experiments, by their paths in the source tree.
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

return host
