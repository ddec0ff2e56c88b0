---@meta

---An array shaped [sequence, frame, ...]. NaN and infinity pass in neither direction.
---@class neap.Frames
local Frames = {}

---@param sequence integer
---@param first integer
---@param last integer
---@return neap.Tensor
function Frames:read(sequence, first, last) end

---@param sequences integer[]
---@param frames integer[]
---@return neap.Tensor
function Frames:gather(sequences, frames) end

function Frames:cache() end

---@param sequence integer
---@param first integer
---@param values neap.Tensor one frame, or a block of them
function Frames:write(sequence, first, values) end

---Copies one frame, still compressed, from an array that was created alike.
---@param from neap.Frames
---@param sequence integer
---@param frame integer
function Frames:copy(from, sequence, frame) end

function Frames:close() end

---@class neap.Hdf5Array
local Array = {}

---@param first integer[]
---@param sizes integer[]
---@return neap.Tensor
function Array:read(first, sizes) end

---@param first integer
---@param rows neap.Tensor entries along the first axis
function Array:write(first, rows) end

function Array:close() end

---@class neap.Hdf5Entry
---@field name string from the root, as in "params/seed"
---@field is_group boolean
---@field type string? as in "float16", for an array of numbers
---@field shape integer[]? for an array of numbers

---@alias neap.Attributes table<string, any> strings, numbers and booleans

---@class neap.Hdf5File
local File = {}

---Every group and array, parents first.
---@return neap.Hdf5Entry[]
function File:list() end

---@param owner string a group or array; the root is "/"
---@return neap.Attributes single those that hold one value
---@return table<string, any[]> lists all of them, as lists
function File:attributes(owner) end

---@param owner string
---@param name string
---@param value string|number|boolean|any[]
---@param form "real"|"fixed"|nil whole numbers as floats, or a string as fixed-length ASCII
function File:set_attribute(owner, name, value, form) end

---@param name string
function File:add_group(name) end

---@param name string
---@param values neap.Tensor
function File:write(name, values) end

---@param name string
---@return neap.Tensor
function File:read(name) end

---Stores a vector of booleans.
---@param name string
---@param flags string a byte of 0 or 1 for each
function File:write_flags(name, flags) end

---@param name string
---@return neap.Hdf5Array
function File:open_array(name) end

---@param name string
---@param example neap.Tensor of the array's type
---@param shape integer[]
---@return neap.Hdf5Array
function File:create_array(name, example, shape) end

---@param name string
---@return neap.Frames
function File:open_frames(name) end

---@param name string
---@param type neap.TensorType
---@param shape integer[]
---@param half boolean? keep float32 as float16
---@param compressed boolean?
---@return neap.Frames
function File:create_frames(name, type, shape, half, compressed) end

function File:flush() end

function File:close() end

local hdf5 = {}

---@param path string
---@param mode "read"|"update"|"create"|"create live"|nil
---@return neap.Hdf5File
function hdf5.open(path, mode) end

return hdf5
