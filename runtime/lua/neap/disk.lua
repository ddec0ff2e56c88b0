-- Whole files, written so that a crash leaves the old contents or the new.

local errors = require "neap.errors"
local system = require "neap.native.system"
local text = require "neap.text"

local disk = {}

---The version of every format that Neap writes.
disk.FORMAT_VERSION = 1

---Raises if a file is of a later format than this program knows.
---@param path string
---@param version any
function disk.check_version(path, version)
  if type(version) == "number" and version > disk.FORMAT_VERSION then
    local format = "%s: the file has format_version %s, but this Neap reads up to %d; use a newer Neap"
    errors.raise(format, path, version, disk.FORMAT_VERSION)
  end
end

---@param path string
---@return string
function disk.folder_of(path)
  return path:match "^(.+)/[^/]*$" or (path:find "^/" and "/" or ".")
end

---In lower case and with its dot, or "".
---@param path string
---@return string
function disk.extension(path)
  return (path:match "%.[^./]*$" or ""):lower()
end

---@param path string
---@param mode openmode
---@return file*
function disk.open(path, mode)
  errors.check(not path:find "%z", "a path cannot hold a zero byte")
  errors.check(system.kind(path) ~= "folder", "%s: is a folder, not a file", path)
  local file, problem = io.open(path, mode)
  return errors.check(file, "%s", problem)
end

---Raises unless an operation of `io` succeeded: `disk.check(path, file:write(text))`.
---@param path string
---@param ok any
---@param problem string?
function disk.check(path, ok, problem)
  errors.check(ok, "%s: %s", path, problem)
end

---@param path string
---@param limit integer? a file of more bytes is refused
---@return string
function disk.read(path, limit)
  -- In pieces, since a read sets aside all the memory that it is allowed.
  local file, pieces, size = disk.open(path, "rb"), {}, 0
  local piece, problem
  repeat
    piece, problem = file:read(2 ^ 16)
    pieces[#pieces + 1], size = piece, size + #(piece or "")
  until not piece or size > (limit or math.huge)
  file:close()
  disk.check(path, not problem, problem)
  errors.check(not piece, "%s: the file is larger than the limit of %s bytes", path, limit)
  return table.concat(pieces)
end

---Makes its folder, and raises unless a file may be put at this path. Renaming would replace a device or pipe too.
---@param path string
function disk.prepare_target(path)
  local kind = system.kind(path)
  errors.check(
    kind == nil or kind == "file",
    "%s: is %s, not a file",
    path,
    kind == "folder" and "a folder" or "special"
  )
  system.make_folder(disk.folder_of(path))
end

---Raises if the disk has no room for a file.
---@param path string
---@param bytes number
function disk.check_space(path, bytes)
  local free = system.free_space(disk.folder_of(path))
  errors.check(bytes < free, "%s: needs %s, but the disk has %s free", path, text.bytes(bytes), text.bytes(free))
end

---Whether a name is that of a file that `disk.replace` was killed over.
---@param name string
---@return boolean
function disk.is_temporary(name)
  return name:find "%.neap%-%d+%.tmp$" ~= nil
end

---Removes what killed writers left in a folder.
---@param folder string
---@param names table<string, any>? only of these files, if another process may be writing others
function disk.remove_temporaries(folder, names)
  for _, name in ipairs(system.kind(folder) == "folder" and system.list(folder) or {}) do
    if disk.is_temporary(name) and (not names or names[name:match "^(.*)%.neap"]) then
      os.remove(folder .. "/" .. name)
    end
  end
end

---What follows a file's name while it is being written.
---@return string
function disk.temporary_suffix()
  return (".neap-%d.tmp"):format(system.process_id())
end

---Has `write` make the file under a temporary name, then syncs and renames it.
---@param path string
---@param write fun(temporary: string)
function disk.replace(path, write)
  disk.prepare_target(path)
  local suffix = disk.temporary_suffix()
  local ok, problem = pcall(function()
    write(path .. suffix)
    system.commit(path .. suffix, path)
  end)
  if not ok then
    os.remove(path .. suffix)
    error(type(problem) == "string" and problem:gsub(suffix:gsub("%p", "%%%0"), "") or problem, 0)
  end
end

---Has `write` make a file from pieces in a folder beside it, which this process holds alone meanwhile.
---@param path string
---@param folder string removed afterwards, if it is empty
---@param write function
---@param salvage function? called if that fails
function disk.write_in_pieces(path, folder, write, salvage)
  disk.prepare_target(path)
  system.make_folder(folder)
  local lock = errors.check(system.lock(folder), "%s: another process is writing it", path)
  disk.remove_temporaries(disk.folder_of(path), { [path:match "[^/]*$"] = true })
  local ok, problem = pcall(write)
  if not ok and salvage then
    salvage()
  end
  os.remove(folder)
  lock:release()
  if not ok then
    error(problem, 0)
  end
end

---@param path string
---@param contents string
function disk.write(path, contents)
  disk.replace(path, function(temporary)
    local file = disk.open(temporary, "wb")
    disk.check(path, file:write(contents))
    disk.check(path, file:close())
  end)
end

return disk
