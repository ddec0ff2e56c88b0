---@meta

---@class neap.Video
local Video = {}

---@param picture neap.Tensor [height, width, 3]
function Video:add(picture) end

---Waits until the file is whole.
function Video:finish() end

---Stops the encoder, if it still runs.
function Video:close() end

local video = {}

---Starts ffmpeg on an MP4 file.
---@param path string
---@param width integer
---@param height integer
---@param fps integer
---@return neap.Video
function video.open(path, width, height, fps) end

return video
