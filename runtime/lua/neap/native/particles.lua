---@meta
-- Rows are int64 vectors that count from 1, as `take` reads them.

local particles = {}

---Particles, sorted into the cells of a box.
---@class neap.CellList
local CellList = {}

---A column in the order of the cells.
---@param column neap.Tensor
---@return neap.Tensor
function CellList:sort(column) end

---Joins the cells that hold particles and touch into regions.
---@return neap.Tensor regions of each sorted particle, from 1
---@return neap.Tensor sizes of each region, in cells
function CellList:regions() end

---The places, in some rising rows, of the one with the highest score in each cell.
---@param rows neap.Tensor
---@param scores neap.Tensor
---@return neap.Tensor
function CellList:best(rows, scores) end

function CellList:close() end

---@param position neap.Tensor
---@param cells integer[]
---@param side number
---@return neap.CellList
function particles.cell_list(position, cells, side) end

---@param first integer
---@param count integer
---@return neap.Tensor
function particles.count_from(first, count) end

---The rows up to `count` that are not listed.
---@param rows neap.Tensor
---@param count integer
---@return neap.Tensor
function particles.others(rows, count) end

---@param position neap.Tensor
---@param shape neap.PlacedShape
---@return neap.Tensor rows
function particles.inside(position, shape) end

---The row of `among` that has each id, or 0.
---@param ids neap.Tensor
---@param among neap.Tensor
---@return neap.Tensor
function particles.match(ids, among) end

---Overwrites some rows in place, with a row for each or one for all.
---@param column neap.Tensor
---@param rows neap.Tensor
---@param values neap.Tensor
function particles.put(column, rows, values) end

---@param column neap.Tensor [n, width]
---@param groups neap.Tensor of each row, from 1
---@param count integer of groups
---@return neap.Tensor
function particles.sum_groups(column, groups, count) end

---The vacant points of a lattice that are in a shape. modules/particles/seed.h describes the rest.
---@param shape neap.PlacedShape
---@param solids neap.PlacedShape?
---@param present neap.Tensor
---@param size number[]
---@param offset number[]
---@param spacing number
---@param jitter number
---@param calm number
---@param clearance number
---@param key integer
---@param ... any an inflow's earlier shape, and its lattice's travel since
---@return neap.Tensor position
function particles.seed(shape, solids, present, size, offset, spacing, jitter, calm, clearance, key, ...) end

return particles
