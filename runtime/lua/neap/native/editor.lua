---@meta

---What `host.extension "editor"` gives.
---@class neap.Editor
local editor = {}

---Reads a line from the terminal. At Tab, `complete` is given the text before the cursor, and returns what to insert,
---and any lines to show.
---@param prompt string
---@param complete fun(before: string): string, string?
---@return string? line nil at the end of the input, or after Ctrl-C
---@return boolean is_cancelled
function editor.read(prompt, complete) end

---Adds to what the up arrow recalls.
---@param entry string
function editor.remember(entry) end

return editor
