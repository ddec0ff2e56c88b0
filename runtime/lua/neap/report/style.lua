-- The report's style sheet.

return [[
:root { color-scheme: light; }
body { max-width: 880px; margin: 0 auto; padding: 40px 24px 64px; background: #fff; color: #1e2430;
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
h1 { margin: 0 0 4px; font-size: 30px; letter-spacing: -0.02em; overflow-wrap: anywhere; }
h2 { margin: 36px 0 12px; padding-bottom: 6px; border-bottom: 1px solid #e2e6ec; font-size: 18px; }
h3 { margin: 0 0 4px; font-size: 14px; overflow-wrap: anywhere; }
p { margin: 8px 0; }
.faint, figcaption, .legend, footer { color: #606878; }
footer { margin-top: 40px; font-size: 13px; }
figure { margin: 0; }
figcaption { margin-top: 6px; font-size: 14px; text-align: center; }
img { display: block; max-width: 100%; margin: 0 auto; }
.scroll { overflow-x: auto; }
section + section > .scroll:first-child { margin-top: 24px; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 28px 5px 0; border-bottom: 1px solid #eef0f4; text-align: left; vertical-align: top; }
th { color: #606878; font-size: 13px; font-weight: 600; }
td { max-width: 520px; overflow-wrap: break-word; }
#trials th { cursor: pointer; white-space: nowrap; }
th[aria-sort="ascending"]::after { content: " ▲"; }
th[aria-sort="descending"]::after { content: " ▼"; }
.number { text-align: right; }
.curves { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(400px, 100%), 1fr)); gap: 24px; }
.plot { display: block; width: 100%; fill: #606878; font-size: 12px; text-anchor: middle; }
.grid { stroke: #eceff4; }
.axis { fill: none; stroke: #a9b1bf; }
polyline { fill: none; stroke-width: 2; stroke-linejoin: round; }
polyline.dense { stroke-width: 1; }
circle { stroke-width: 3; }
.legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 2px 22px; margin-top: 6px; font-size: 14px; }
.legend svg { width: 26px; margin-right: 7px; vertical-align: middle; }
]]
