std = "luajit"
max_line_length = 120
self = false
exclude_files = { "build*" }
files["tests"] = { std = "+busted" }
-- Definitions of what C provides: signatures without bodies.
files["runtime/lua/neap/native"] = { unused_args = false, ignore = { "241" } }
