---@meta

---A dense row-major array. Axes and indices count from 1, and a negative axis from the last.
---@class neap.Tensor
---@field [integer] any a view of an entry along the first axis, or in one dimension a number; assignable
---@operator add(neap.Tensor|number): neap.Tensor
---@operator sub(neap.Tensor|number): neap.Tensor
---@operator mul(neap.Tensor|number): neap.Tensor
---@operator div(neap.Tensor|number): neap.Tensor
---@operator pow(number): neap.Tensor
---@operator unm: neap.Tensor
---@operator len: integer
local Tensor = {}

---@alias neap.TensorType "float32"|"float64"|"int64"

---@return integer[]
function Tensor:shape() end

---@return integer
function Tensor:rank() end

---The size of one axis, or the number of elements.
---@param axis integer?
---@return integer
function Tensor:size(axis) end

---@return neap.TensorType
function Tensor:type() end

---@param type neap.TensorType
---@return neap.Tensor
function Tensor:to(type) end

---The only element.
---@return number
function Tensor:item() end

---Nested lists of numbers; a scalar gives a number.
---@return any
function Tensor:totable() end

---An independent tensor of the same value, through which gradients flow.
---@return neap.Tensor
function Tensor:clone() end

---The same numbers as a constant.
---@return neap.Tensor
function Tensor:detach() end

---Overwrites this tensor in place with a number, or with a list or tensor of its shape.
---@param source neap.Tensor|number|table
---@return neap.Tensor self
function Tensor:copy(source) end

---Whether no element is NaN or infinite.
---@return boolean
function Tensor:is_finite() end

---@param other neap.Tensor
---@return boolean
function Tensor:same_shape(other) end

---Whether two tensors have the same type, shape and bits.
---@param other neap.Tensor
---@return boolean
function Tensor:equals(other) end

---@param shape integer[] one size may be -1, for whatever is left
---@return neap.Tensor
function Tensor:reshape(shape) end

---@param shape integer[] a shape that this one broadcasts to
---@return neap.Tensor
function Tensor:expand(shape) end

---One entry along an axis, without that axis.
---@param axis integer
---@param index integer
---@return neap.Tensor
function Tensor:select(axis, index) end

---The entries from `first` to `last`, inclusive, along an axis.
---@param axis integer
---@param first integer
---@param last integer
---@return neap.Tensor
function Tensor:slice(axis, first, last) end

---The listed entries along an axis.
---@param axis integer
---@param indices integer[]|neap.Tensor
---@return neap.Tensor
function Tensor:take(axis, indices) end

---With a new axis of size 1 at this place.
---@param axis integer
---@return neap.Tensor
function Tensor:unsqueeze(axis) end

---With two axes exchanged: by default the last two.
---@param first integer?
---@param second integer?
---@return neap.Tensor
function Tensor:transpose(first, second) end

---The matrix product.
---@param other neap.Tensor
---@return neap.Tensor
function Tensor:matmul(other) end

---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:sum(axis) end

---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:mean(axis) end

---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:max(axis) end

---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:min(axis) end

---@return neap.Tensor
function Tensor:abs() end

---@return neap.Tensor
function Tensor:sqrt() end

---@return neap.Tensor
function Tensor:exp() end

---@return neap.Tensor
function Tensor:log() end

---@return neap.Tensor
function Tensor:sin() end

---@return neap.Tensor
function Tensor:cos() end

---@return neap.Tensor
function Tensor:tanh() end

---@return neap.Tensor
function Tensor:sigmoid() end

---@return neap.Tensor
function Tensor:relu() end

---@return neap.Tensor
function Tensor:elu() end

---@return neap.Tensor
function Tensor:gelu() end

---@return neap.Tensor
function Tensor:silu() end

---@return neap.Tensor
function Tensor:softplus() end

---@param slope number? below zero; 0.01 if absent
---@return neap.Tensor
function Tensor:leaky_relu(slope) end

---The smaller of each pair of elements.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:minimum(other) end

---The larger of each pair of elements.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:maximum(other) end

---1 where this tensor is the greater, 0 elsewhere.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:greater(other) end

local tensor = {}

---A tensor from a number, a tensor, or nested lists of those.
---@param values number|table|neap.Tensor
---@param type neap.TensorType? float32, if absent
---@return neap.Tensor
function tensor.tensor(values, type) end

---@param shape integer[]
---@param type neap.TensorType?
---@return neap.Tensor
function tensor.zeros(shape, type) end

---@param shape integer[]
---@return neap.Tensor
function tensor.ones(shape) end

---Joins tensors along an existing axis.
---@param parts neap.Tensor[]
---@param axis integer? the first, if absent
---@return neap.Tensor
function tensor.concatenate(parts, axis) end

---Joins tensors of one shape along a new axis.
---@param parts neap.Tensor[]
---@param axis integer? the first, if absent
---@return neap.Tensor
function tensor.stack(parts, axis) end

---@param value any
---@return boolean
function tensor.is_tensor(value) end

---The same value, in a tensor that refuses to be written to.
---@param value neap.Tensor
---@return neap.Tensor
function tensor.read_only(value) end

---The sum of the squares, in double precision, and off the tape.
---@param value neap.Tensor
---@return number
function tensor.sum_of_squares(value) end

---Bytes of storage in use and pooled, how often the system was asked for more, and the most that can be had.
---@return { live: integer, pooled: integer, mallocs: integer, limit: integer }
function tensor.memory() end

---Releases the storage of unreachable tensors, if there may be enough of it to repay a collection.
function tensor.release_temporaries() end

return tensor
