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

---The size of each axis.
---@return integer[]
function Tensor:shape() end

---The number of axes.
---@return integer
function Tensor:rank() end

---The size of one axis, or the number of elements.
---@param axis integer?
---@return integer
function Tensor:size(axis) end

---The type of its elements.
---@return neap.TensorType
function Tensor:type() end

---The same numbers in another type.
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

---Whether two tensors have the same shape.
---@param other neap.Tensor
---@return boolean
function Tensor:same_shape(other) end

---Whether two tensors have the same type, shape and bits.
---@param other neap.Tensor
---@return boolean
function Tensor:equals(other) end

---The same elements, in order, in another shape.
---@param shape integer[] one size may be -1, for whatever is left
---@return neap.Tensor
function Tensor:reshape(shape) end

---Stretched to a larger shape.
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

---The singular value decomposition of an [m, n] matrix, which is `(left * values):matmul(right)`. It has no adjoint.
---@return neap.Tensor left [m, k], with k = min(m, n)
---@return neap.Tensor values [k], descending
---@return neap.Tensor right [k, n]
function Tensor:svd() end

---The sum, taken in double precision.
---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:sum(axis) end

---The mean, taken in double precision.
---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:mean(axis) end

---The largest element. It is NaN if any is.
---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:max(axis) end

---The smallest element. It is NaN if any is.
---@param axis integer? all axes, if absent
---@return neap.Tensor
function Tensor:min(axis) end

---The magnitude of each element.
---@return neap.Tensor
function Tensor:abs() end

---The square root of each element.
---@return neap.Tensor
function Tensor:sqrt() end

---The exponential of each element.
---@return neap.Tensor
function Tensor:exp() end

---The natural logarithm of each element.
---@return neap.Tensor
function Tensor:log() end

---The sine of each element.
---@return neap.Tensor
function Tensor:sin() end

---The cosine of each element.
---@return neap.Tensor
function Tensor:cos() end

---The hyperbolic tangent of each element.
---@return neap.Tensor
function Tensor:tanh() end

---1 / (1 + exp(-x)) of each element.
---@return neap.Tensor
function Tensor:sigmoid() end

---max(x, 0) of each element.
---@return neap.Tensor
function Tensor:relu() end

---x above zero, and exp(x) - 1 below.
---@return neap.Tensor
function Tensor:elu() end

---x Φ(x) of each element, with the normal distribution Φ.
---@return neap.Tensor
function Tensor:gelu() end

---x sigmoid(x) of each element.
---@return neap.Tensor
function Tensor:silu() end

---log(1 + exp(x)) of each element.
---@return neap.Tensor
function Tensor:softplus() end

---x above zero, and slope × x below.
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

---1 where this tensor is at least the other, 0 elsewhere.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:greater_equal(other) end

---1 where this tensor is the smaller, 0 elsewhere.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:less(other) end

---1 where this tensor is at most the other, 0 elsewhere.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:less_equal(other) end

---1 where the elements are equal, 0 elsewhere.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:equal(other) end

---1 where the elements differ, or one is NaN, 0 elsewhere.
---@param other neap.Tensor|number
---@return neap.Tensor
function Tensor:not_equal(other) end

---1 where an element is NaN, 0 elsewhere.
---@return neap.Tensor
function Tensor:is_nan() end

---1 where an element is infinite, 0 elsewhere.
---@return neap.Tensor
function Tensor:is_infinite() end

---Whether any element is other than zero.
---@return boolean
function Tensor:any() end

---Whether every element is other than zero.
---@return boolean
function Tensor:all() end

---The indices of the elements that are not zero, as int64 [count, rank].
---@return neap.Tensor
function Tensor:nonzero() end

---The index of the first largest element, or of the first NaN, as int64.
---@param axis integer? if absent, it counts through all elements in order
---@return neap.Tensor
function Tensor:argmax(axis) end

---The index of the first smallest element, or of the first NaN, as int64.
---@param axis integer? if absent, it counts through all elements in order
---@return neap.Tensor
function Tensor:argmin(axis) end

local tensor = {}

---A tensor from a number, a tensor, or nested lists of those.
---@param values number|table|neap.Tensor
---@param type neap.TensorType? float32, if absent
---@return neap.Tensor
function tensor.tensor(values, type) end

---A tensor of zeros. The shape {} is a scalar's.
---@param shape integer[]
---@param type neap.TensorType?
---@return neap.Tensor
function tensor.zeros(shape, type) end

---A tensor of ones.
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

---Whether a value is a tensor.
---@param value any
---@return boolean
function tensor.is_tensor(value) end

---`a` where the mask is not zero, and `b` elsewhere. All three broadcast, and gradients reach what was chosen.
---@param mask neap.Tensor
---@param a neap.Tensor|number
---@param b neap.Tensor|number
---@return neap.Tensor
function tensor.where(mask, a, b) end

---Text such as "from 0 to 1, mean 0.5, 2 NaN".
---@param value neap.Tensor
---@return string
function tensor.summary(value) end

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
