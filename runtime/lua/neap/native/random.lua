---@meta

local random = {}

---Restarts the random numbers of tensors, layers and `math.random`.
---@param seed integer
function random.seed(seed) end

---A seed from 0 to 2^53 - 1 that is a well-mixed function of the arguments.
---@param ... integer|string
---@return integer
function random.hash(...) end

---Uniform in [0, 1).
---@param shape integer[]
---@return neap.Tensor
function random.rand(shape) end

---Standard normal.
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
