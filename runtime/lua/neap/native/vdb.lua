---@meta

local vdb = {}

---An OpenVDB file, all in memory. Grids count from 1, and nil stands for the file itself.
---@class neap.VdbFile
local File = {}

---@return integer
function File:count() end

---`channels` is 0 for a grid that cannot be read as a volume.
---@param grid integer
---@return table found `type`, `channels`, `voxels`, `placement`; and `min` and `max` if any voxel is active
function File:describe(grid) end

---@param grid integer?
---@return table<string, string>
function File:metadata(grid) end

---@param grid integer?
---@param name string
---@param value string
function File:set_metadata(grid, name, value) end

---@param grid integer
---@param title string what errors call the grid
---@return neap.Volume
function File:volume(grid, title) end

---Appends a volume. With a model, it takes the type, transform and metadata of that file's grid.
---@param volume neap.Volume
---@param model neap.VdbFile?
---@param grid integer?
---@param own_placement boolean? in place of the model's transform
function File:add(volume, model, grid, own_placement) end

---@param from neap.VdbFile
---@param grid integer
function File:add_copy(from, grid) end

---Closes the file, and saves it on another thread. Raises if the one before it could not be saved.
---@param temporary string
---@param path string
function File:start_saving(temporary, path) end

function File:close() end

---@param path string
---@return neap.VdbFile
function vdb.read(path) end

---A file with no grids, and the model's metadata.
---@param model neap.VdbFile?
---@return neap.VdbFile
function vdb.create(model) end

---Waits for the last file, and raises if it could not be saved.
function vdb.finish_saving() end

return vdb
