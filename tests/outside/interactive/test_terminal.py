"""The prompt and --watch as a person meets them: through a pseudo-terminal."""
import json
import os
import pathlib
import re
import tempfile
import time
import unittest

import pexpect

NEAP = os.path.abspath(os.environ.get("NEAP", "build/neap"))
UP, LEFT, CTRL_A, CTRL_C, CTRL_D, CTRL_R = "\x1b[A", "\x1b[D", "\x01", "\x03", "\x04", "\x12"
PROMPT = r"(?:^|\n)(?:break)?> $"

SCENE = """
local neap = require "neap"
return neap.scene {
  params = { lift = 2, frames = 6 },
  world = function(p)
    return neap.fluid { size = { 1, 1 }, cells = { 16, 16 }, dt = 0.1, buoyancy = { 0, p.lift }, density = 1 }
  end,
  measure = function(state)
    MEASURE
  end,
}
"""


class TerminalTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def start(self, *words, waits=True, **settings):
        environment = {**os.environ, "TERM": "xterm", "NEAP_HISTORY": str(self.folder / "history"), "LC_ALL": "C",
                       "HOME": str(self.folder), "NO_COLOR": "", "COLORTERM": "", **settings}
        self.neap = pexpect.spawn(NEAP, list(words), cwd=self.folder, env=environment, encoding="utf-8", timeout=60,
                                  dimensions=(30, 200))
        self.neap.delaybeforesend = None
        self.addCleanup(self.neap.close, force=True)
        return self.until_prompt() if waits else None

    def until_prompt(self):
        self.neap.expect(PROMPT)
        # The prompt is printed just before the editor takes the terminal over.
        self.neap.waitnoecho()
        return self.neap.before.replace("\r", "")

    def enter(self, keys):
        """What is printed in answer to a line."""
        self.neap.send(keys + "\r")
        return self.until_prompt().partition("\n")[2]

    def leave(self, status=0):
        self.neap.send(CTRL_D)
        self.neap.expect(pexpect.EOF)
        self.neap.close()
        self.assertEqual(self.neap.exitstatus, status)

    def test_reads_plain_lines_if_the_editor_does_not_load(self):
        (self.folder / "libneap_editor.so").write_text("")
        self.start(waits=False, LD_LIBRARY_PATH=str(self.folder))
        self.neap.expect("lines cannot be edited: .*libneap_editor.so")
        self.neap.sendline("6 * 7")
        self.neap.expect(r"42\s+> ")
        self.leave()

    def test_edits_lines_and_recalls_them_in_the_next_session(self):
        self.start()
        self.assertEqual(self.enter(f"1 + 3{LEFT}2{CTRL_A}4"), "64")
        self.assertEqual(self.enter('#"é€"'), "5")
        self.neap.send("function twice(x)\r")
        self.neap.expect(">> ")
        self.neap.send("\treturn 2 * x\r")
        self.neap.expect(">> ")
        self.enter("end")
        self.assertEqual(self.enter("twice(4)"), "8")
        self.leave()
        self.start()
        self.enter(UP + UP)
        self.assertEqual(self.enter(UP + UP).split("\n")[-1], "8")
        self.assertEqual(self.enter(CTRL_R + "41").split("\n")[-1], "64")

    def test_completes_names_methods_and_option_keys(self):
        self.start()
        self.assertEqual(self.enter("neap.on\t{ 2, 3 }:size()"), "6")
        self.enter("local weights = neap.tensor { 1, 9, 3 }")
        self.assertEqual(self.enter("weig\t:argma\t()"), "2")
        world = 'neap.flu\t{ siz\t{ 1, 1 }, cel\t{ 8, 8 }, dt = 1, visc\t0.5, bound\t{ to\t"op\t } }'
        self.assertRegex(self.enter(world), "viscosity 0.5 .*slip/open")
        self.neap.send("neap.nn.conv\t")
        self.neap.expect(r"conv2d +conv3d")

    def test_ctrl_c_returns_within_a_second_with_the_variables(self):
        self.start()
        self.enter("kept = 42; local near = 1; big = neap.ones { 6000, 6000 }")
        self.enter("""thick = neap.fluid { size = { 1, 1 }, cells = { 512, 512 }, dt = 15, cfl = 1, viscosity = 1e-3,
            pressure_solver = "multigrid", boundary = { top = { wall = { 1, 0 } } } }""".replace("\n", " "))
        for code in ["while true do end",
                     "while true do pcall(function() while true do end end) end",
                     "coroutine.wrap(function() repeat until false end)()",
                     "thick:step(thick:initial())",
                     "big:matmul(big)",
                     "neap.grad(function(x) while true do local y = x * 2 end end, neap.ones {})"]:
            with self.subTest(code):
                self.neap.send(f'print("be" .. "gun") {code}\r')
                self.neap.expect("begun")
                time.sleep(0.3)
                started = time.monotonic()
                self.neap.sendintr()
                self.assertIn("interrupted", self.until_prompt())
                self.assertLess(time.monotonic() - started, 1)
                self.assertEqual(self.enter("kept + near"), "43")

    def test_ctrl_c_gives_up_a_statement_however_often_it_is_pressed(self):
        self.start()
        self.enter("kept = 1")
        self.neap.send("if kept then\r")
        self.neap.expect(">> ")
        for _ in range(3):
            self.neap.waitnoecho()
            self.neap.send("kept = 2" + CTRL_C)
            self.until_prompt()
        self.assertEqual(self.enter("kept"), "1")

    def test_shows_a_field_upright_and_within_the_window(self):
        self.start(COLORTERM="truecolor")
        self.enter("t = neap.zeros { 8, 16 }; t[8][1] = 1; t[1][16] = 0 / 0")
        rows = [re.findall(r"38;2;(\d+);(\d+);(\d+)m", line) for line in self.enter("show(t)").split("\n")]
        rows = [[tuple(map(int, pixel)) for pixel in row] for row in rows if row]
        self.assertEqual((len(rows), len(rows[0])), (27, 108))
        self.assertGreater(sum(rows[0][0]), sum(rows[0][-1]) + 300, "the high row is on top")
        self.assertEqual(rows[-1][-1], (0, 220, 90), "NaN is green")

    def test_a_breakpoint_changes_a_local(self):
        script = 'local rate = 1\nrequire("neap").breakpoint()\nprint("rate is " .. rate)\n'
        (self.folder / "a.lua").write_text(script)
        self.assertIn("a.lua:2", self.start("a.lua"))
        self.enter("rat\t = 7")
        self.neap.send("continue\r")
        self.neap.expect("rate is 7")

    def test_ctrl_c_in_a_stuck_scene_opens_a_prompt_there(self):
        stuck = 'local why = "none" if state.time == 0.2 then print "stuck" while true do end end'
        (self.folder / "s.lua").write_text(SCENE.replace("MEASURE", stuck))
        self.start("s.lua", "-i", waits=False)
        self.neap.expect("stuck")
        self.neap.sendintr()
        self.assertIn("at s.lua:9", self.until_prompt())
        self.assertEqual(self.enter("why, frame, state.time, world.dt, p.lift").split(), "none 3 0.2 0.1 2".split())
        self.leave(130)

    def test_watch_reruns_a_saved_file_whatever_the_last_run_did(self):
        def save(measure):
            (self.folder / "new").write_text(SCENE.replace("MEASURE", measure))
            (self.folder / "new").rename(self.folder / "s.lua")

        save("return { version = 1 }")
        self.start("s.lua", "--watch", "--out", "run", waits=False)
        self.neap.expect("version = 1.*▀.*watching s.lua")
        save("return = 2")
        self.neap.expect("s.lua:9: .*watching s.lua")
        save('print "stuck" while true do end')
        self.neap.expect("stuck")
        save("return { version = 4 }")
        self.neap.expect("version = 4.*watching s.lua")
        self.neap.sendintr()
        self.neap.expect(pexpect.EOF)
        self.assertEqual(json.loads((self.folder / "run/result.json").read_text())["version"], 4)
