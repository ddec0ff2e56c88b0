---@meta

local system = {}

---What a path leads to, or nil.
---@param path string
---@return "file"|"folder"|"other"|nil kind
---@return integer bytes
---@return number modified seconds since 1970
function system.kind(path) end

---Whether two paths lead to one existing file, by whatever links.
---@param first string
---@param second string
---@return boolean
function system.same_file(first, second) end

---The absolute path of an existing file, with no link in it.
---@param path string
---@return string
function system.real_path(path) end

---Makes a folder and its parents.
---@param path string
---@return boolean created false if it was there
function system.make_folder(path) end

---The names in a folder, in no order.
---@param path string
---@return string[]
function system.list(path) end

---@param path string
---@return integer bytes
function system.free_space(path) end

---Waits until a file is on the disk.
---@param path string
function system.sync(path) end

---Syncs a file and renames it.
---@param temporary string
---@param path string
function system.commit(temporary, path) end

---@class neap.Lock
local Lock = {}

function Lock:release() end

---Claims an existing file or folder, unless somebody else has.
---@param path string
---@return neap.Lock?
function system.lock(path) end

---@return integer
function system.process_id() end

---The size of the terminal on a descriptor, or nil if it is no terminal.
---@param descriptor 0|1|2
---@return integer? columns
---@return integer? rows
function system.terminal_width(descriptor) end

return system
