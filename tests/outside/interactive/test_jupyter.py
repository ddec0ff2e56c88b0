"""The kernel under Jupyter's own conformance tests and client, and the tutorials under nbclient."""
import base64
import os
import pathlib
import queue
import struct
import subprocess
import tempfile
import time
import unittest
from xml.etree import ElementTree

import jupyter_kernel_test
import nbclient
import nbformat
from jupyter_client.manager import start_new_kernel

ROOT = pathlib.Path(__file__).resolve().parents[3]
NEAP = os.path.abspath(os.environ.get("NEAP", "build/neap"))


def setUpModule():
    folder = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(folder.cleanup)
    os.environ["JUPYTER_DATA_DIR"] = folder.name
    subprocess.run([NEAP, "kernel", "install"], check=True, capture_output=True)


class ConformanceTest(jupyter_kernel_test.KernelTests):
    kernel_name, language_name, file_extension = "neap", "lua", ".lua"
    code_hello_world = 'print "hello, world"'
    code_stderr = 'io.stderr:write "oops"'
    completion_samples = [{"text": "neap.zer", "matches": {"zeros"}},
                          {"text": "neap.optim.adam(x, { we", "matches": {"weight_decay"}}]
    complete_code_samples = ["1", "x = 1\nx + 1", "function f()\nend"]
    incomplete_code_samples = ["function f()", "x = {", "x = [[text"]
    invalid_code_samples = ["x = = 1"]
    code_generate_error = 'error "oops"'
    code_execute_result = [{"code": "1 + 2", "result": "3"}, {"code": "local y = 4\ny * 2 -- eight", "result": "8"}]
    code_display_data = [{"code": "show(neap.ones { 4, 5 })", "mime": "image/png"},
                         {"code": "plot { 1, 4, 9 }", "mime": "image/svg+xml"}]
    code_history_pattern = "1 +*"
    supported_history_operations = ("tail", "range", "search")
    code_inspect_sample = "neap.fluid"
    # The kernel has no pager, and does not clear output.
    test_pager = test_clear_output = None


class KernelTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.manager, cls.client = start_new_kernel(kernel_name="neap")
        cls.addClassCleanup(cls.manager.shutdown_kernel)
        cls.addClassCleanup(cls.client.stop_channels)

    def execute(self, code, **settings):
        """The reply's content, and the outputs as pairs of a type and a content."""
        outputs = []

        def keep(message):
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append((message["msg_type"], message["content"]))

        return self.client.execute_interactive(code, output_hook=keep, timeout=60, **settings)["content"], outputs

    def value(self, code):
        return self.execute(code)[1][-1][1]["data"]["text/plain"]

    def test_output_of_all_kinds_comes_whole_and_in_order(self):
        code = 'io.write(("é€😀"):rep(30000)) show(neap.ones { 2, 2 }) os.execute "echo child"\n1'
        outputs = self.execute(code)[1]
        self.assertEqual([kind for kind, _ in outputs[-3:]], ["display_data", "stream", "execute_result"])
        self.assertEqual("".join(content["text"] for _, content in outputs[:-3]), "é€😀" * 30000)
        self.assertEqual(outputs[-2][1]["text"], "child\n")
        self.assertEqual(self.execute('print "\\255\\0" return "\\254"')[0]["status"], "ok")

    def test_animations_and_plots_are_files_of_their_formats(self):
        outputs = self.execute("""
            local scene = neap.stepper("moving_source", { cells = { 12, 16 } }):step(6)
            show(scene.states)
            plot({ ["<b>"] = { 1, 2 }, other = neap.tensor { 2, 1 } }, { title = "a & b" })
            scene.state.density""")[1]
        movie = base64.b64decode(outputs[0][1]["data"]["image/png"])
        self.assertEqual(struct.unpack_from(">I", movie, movie.index(b"acTL") + 4), (7,))
        labels = list(ElementTree.fromstring(outputs[1][1]["data"]["image/svg+xml"]).itertext())
        self.assertLessEqual({"<b>", "other", "a & b"}, set(labels))
        self.assertEqual(set(outputs[2][1]["data"]), {"image/png", "text/plain"})

    def test_an_interrupt_stops_a_cell_and_keeps_the_variables(self):
        self.execute("kept = 7")
        for _ in range(2):
            self.manager.interrupt_kernel()
            time.sleep(0.15)
        request = self.client.execute('print "begun" while true do end')
        while self.client.get_iopub_msg(timeout=60)["msg_type"] != "stream":
            pass
        self.assertTrue(self.client.hb_channel.is_beating())
        self.manager.interrupt_kernel()
        reply = self.client.get_shell_msg(timeout=1)
        self.assertEqual((reply["parent_header"]["msg_id"], reply["content"]["ename"]), (request, "Interrupted"))
        self.assertEqual(self.value("kept"), "7")

    def test_cells_behind_a_failed_one_are_dropped(self):
        for code in ['os.execute "sleep 0.3" error "first"', "dropped = true"]:
            self.client.execute(code)
        replies = [self.client.get_shell_msg(timeout=60)["content"] for _ in range(2)]
        self.assertEqual([reply["status"] for reply in replies], ["error", "aborted"])
        self.assertRegex(replies[0]["evalue"], r"^cell \d+:1: first$")
        self.assertEqual(self.value("dropped"), "nil")

    def test_a_cell_sent_after_the_reply_to_a_failed_one_runs(self):
        for _ in range(100):
            self.client.execute('error "first"')
            for _ in range(20):
                self.client.kernel_info()
            self.assertEqual(self.client.get_shell_msg(timeout=60)["content"]["status"], "error")
            self.assertEqual(self.value("1 + 1"), "2")

    def test_completion_and_inspection_count_characters(self):
        code = 's = "😀é"; neap.nn.linear(2, 3, { bi })'
        reply = self.client.complete(code, len(code) - 3, reply=True, timeout=60)["content"]
        self.assertEqual((reply["matches"], code[reply["cursor_start"]:reply["cursor_end"]]), (["bias"], "bi"))
        reply = self.client.inspect(code, code.index("3"), reply=True, timeout=60)["content"]
        self.assertIn("neap.nn.linear(inputs, outputs", reply["data"]["text/plain"])
        self.assertEqual(self.client.complete("zzz", reply=True, timeout=60)["content"]["matches"], [])

    def test_a_breakpoint_asks_the_notebook(self):
        lines = iter(["x = x * 5", "continue"])
        code = "local function f(x) neap.breakpoint() return x end\nf(3)"
        outputs = self.execute(code, allow_stdin=True, stdin_hook=lambda _: self.client.input(next(lines)))[1]
        self.assertEqual(outputs[-1][1]["data"]["text/plain"], "15")
        reply = self.execute(code, allow_stdin=True, stdin_hook=lambda _: self.manager.interrupt_kernel())[0]
        self.assertEqual(reply["ename"], "Interrupted")

    def test_a_comm_is_closed_at_once(self):
        opening = self.client.session.msg("comm_open", {"comm_id": "c1", "target_name": "widget", "data": {}})
        self.client.shell_channel.send(opening)
        while (message := self.client.get_iopub_msg(timeout=60))["msg_type"] != "comm_close":
            pass
        self.assertEqual(message["content"]["comm_id"], "c1")

    def test_a_message_counts_only_if_it_is_signed_and_only_once(self):
        session, socket = self.client.session, self.client.shell_channel.socket
        frames = session.serialize(session.msg("execute_request", {"code": "count = (count or 0) + 1"}))
        socket.send_multipart([frames[0], b"0" * 64, *frames[2:]])
        socket.send_multipart(frames[:3])
        with self.assertRaises(queue.Empty):
            self.client.get_shell_msg(timeout=0.3)
        socket.send_multipart(frames)
        socket.send_multipart(frames)
        self.client.get_shell_msg(timeout=60)
        self.assertEqual(self.value("count"), "1")


class TutorialTest(unittest.TestCase):
    def test_each_runs_and_draws_and_is_stored_without_outputs(self):
        paths = sorted((ROOT / "notebooks").glob("*.ipynb"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name), tempfile.TemporaryDirectory() as folder:
                notebook = nbformat.read(path, as_version=4)
                nbformat.validate(notebook)
                cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
                self.assertFalse(any(cell.outputs or cell.execution_count for cell in cells))
                nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()
                self.assertTrue(any("image/png" in output.get("data", {}) for cell in cells for output in cell.outputs))
