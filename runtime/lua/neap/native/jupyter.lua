---@meta

---What `host.extension "jupyter"` gives. Headers and contents are JSON text.
---@class neap.Wire
local jupyter = {}

---Listens, and from then on publishes standard output and error.
---@param addresses table<"shell"|"control"|"stdin"|"iopub"|"hb", string>
---@param key string signs the messages, unless it is empty
---@param launcher integer? a process that the kernel is to end with
---@return string? problem
function jupyter.open(addresses, key, launcher) end

---Waits for a message. With "shell" it waits on "control" too, which comes first. It gives nothing after the time, a
---signal, or a message that is malformed or wrongly signed.
---@param channel "shell"|"stdin"
---@param seconds number
---@return string? channel
---@return string[] identities
---@return string header
---@return string content
---@return string signature
function jupyter.receive(channel, seconds) end

---@param channel string
---@param identities string[]
---@param type string
---@param parent string
---@param content string
function jupyter.send(channel, identities, type, parent, content) end

---Sends to every client, after any output that was written before.
---@param type string
---@param content string
---@param parent string? the header of the request that this and later output belong to; as before, if absent
function jupyter.publish(type, content, parent) end

function jupyter.close() end

return jupyter
