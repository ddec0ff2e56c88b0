---@meta

local render = {}

---Writes an animated PNG. Panels with the same `scale` share a colour scale.
---@param path string
---@param panels { title: string, frames: neap.Tensor, scale: integer }[] frames are [frame, y, x]
---@param stride integer what the frame's number goes up by
function render.movie(path, panels, stride) end

---A PNG file's picture, as [height, width, 4]: red, green, blue and opacity from 0 to 1, with the top row first.
---@param path string
---@return neap.Tensor
function render.read_image(path) end

---@param bytes string
---@return string
function render.base64(bytes) end

---@alias neap.ColourMap "sequential"|"diverging"|"smoke"|"fire"|"ocean"

---A picture, [height, width, 3], of a NeapPlane of modules/render/picture.h.
---@param plane table `values`, `solid`, `velocity`; `colours`, `low`, `high`; `left`, `bottom`, `right`, `top`
---@param width integer
---@param height integer
---@return neap.Tensor
function render.plane(plane, width, height) end

---A picture of a NeapSmokeBox. Its bearings are `azimuth`, `elevation`, `sun_azimuth` and `sun_elevation`.
---@param volume table
---@param width integer
---@param height integer
---@return neap.Tensor
function render.volume(volume, width, height) end

---A picture of the NeapObjects of modules/render/objects.h.
---@param objects table as for a volume; `vertices`, `triangles`, the same after `solid_`; `centres`, `radii`, `tints`
---@param shape integer[]
---@param width integer
---@param height integer
---@return neap.Tensor
function render.objects(objects, shape, width, height) end

---The heap of modules/render/daylight.h.
---@param balls table `centres`, `radii`, `tints` and their colouring; `fine`
---@param shape integer[]
---@return neap.Tensor heap
---@return neap.Tensor at_centres
function render.heap(balls, shape) end

---Draws discs over a picture, in place.
---@param discs table `centres` and `radii` in pixels; `tints`, `colours`, `low`, `high`
---@param picture neap.Tensor
function render.discs(discs, picture) end

---A picture of the strokes of modules/render/strokes.h.
---@param strokes neap.Tensor
---@param width integer
---@param height integer
---@return neap.Tensor
function render.strokes(strokes, width, height) end

---The width of a volume's picture, over its height.
---@param volume table
---@param shape integer[]
---@return number
function render.aspect(volume, shape) end

---@param colouring { colours: neap.ColourMap?, low: number?, high: number? } with no `colours`, there is no bar
---@param picture neap.Tensor
---@param title string
---@param note string
---@param is_dark boolean
---@return neap.Tensor
function render.legend(colouring, picture, title, note, is_dark) end

---A velocity at cell centres, from one on low faces.
---@param velocity neap.Tensor
---@return neap.Tensor
function render.centre(velocity) end

---Signed in 2D, and the magnitude in 3D.
---@param velocity neap.Tensor at cell centres
---@param dx number
---@return neap.Tensor
function render.vorticity(velocity, dx) end

---The magnitude that this share of the values stay under, among those that are not next to nothing.
---@param values neap.Tensor
---@param share number
---@return number
function render.typical(values, share) end

---@class neap.PngFile
local Png = {}

---@param picture neap.Tensor
function Png:add(picture) end

function Png:finish() end

---@param path string
---@param width integer
---@param height integer
---@param frames integer
---@param fps integer
---@return neap.PngFile
function render.png(path, width, height, frames, fps) end

return render
