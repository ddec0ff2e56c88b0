---@meta

local random = {}

---Restarts the random numbers of tensors, layers and `math.random`.
---@param seed integer
function random.seed(seed) end

---A seed from 0 to 2^53 - 1 that is a well-mixed function of the arguments.
---@param ... integer|string
---@return integer
function random.hash(...) end

---Calls `fn`, and returns its result. Whatever tensors it draws, the next draw is what it would have been.
---@generic T
---@param fn fun(): T
---@return T
function random.aside(fn) end

---Where the stream of random tensors stands. Given such a position, it then goes there.
---@param earlier string?
---@return string
function random.position(earlier) end

---Random numbers, uniform in [0, 1).
---@param shape integer[]
---@return neap.Tensor
function random.rand(shape) end

---Random numbers from the standard normal distribution.
---@param shape integer[]
---@return neap.Tensor
function random.randn(shape) end

---An int64 tensor, uniform from `low` to `high`, inclusive.
---@param shape integer[]
---@param low integer
---@param high integer
---@return neap.Tensor
function random.randint(shape, low, high) end

return random
