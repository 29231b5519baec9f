"""The visual report, in a browser. test_cases.py opens one for each case."""

import linecache
import runpy
from contextlib import suppress

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from pages import assert_shows
from snippets import kernel_of

pytestmark = pytest.mark.usefixtures("hooks")


@triton.jit
def copy(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0)
    tl.store(out_ptr + offs, x)


@triton.jit
def fill(out_ptr, start, step, down, across):
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    at = start + tl.program_id(0) * step + rows * down + columns * across
    tl.store(out_ptr + at, tl.program_id(0))


@pytest.fixture
def opened(tab, tmp_path):
    """Opens the page of some launches, and gives the report."""

    def run(*launches, **options):
        with tilesan.checking(html=tmp_path / "page.html", **options) as report:
            for launch in launches:
                with suppress(tilesan.KernelFault, tilesan.UncheckedKernel):
                    launch()
        tab.open(tmp_path / "page.html")
        return report

    return run


def copies(size, n=128, block=32, programs=4):
    x, out = torch.ones(programs * block), torch.zeros(size)
    return lambda: copy[(programs,)](x, out, n, block)


def fills(out, start=0, step=0, down=8, across=1, programs=1):
    return lambda: fill[(programs,)](out, start, step, down, across)


def assert_opens_on(tab, finding):
    assert_shows(tab, finding, linecache.getline(finding.file, finding.line).rstrip("\n"))


def readout(tab, title, *keys):
    """The first arrow puts the cursor on the first marked lane."""
    tab.picture(title).focus()
    tab.press("ArrowRight", *keys)
    return tab.picture(title).locator("..").locator(".readout").text_content()


def test_a_few_stray_lanes_of_a_million_are_large_enough_to_see(tab, opened):
    report = opened(copies(2**20 - 28, n=2**20, block=1024, programs=1024))
    assert_opens_on(tab, report.findings[0])
    picture = tab.picture("out_ptr")
    assert "28 stray, elements 1048548..1048575; 996 active" in tab.pictures()[0]
    close = tab.pixels(picture, "stray")
    assert close > 28 * 30
    assert readout(tab, "out_ptr").startswith(
        "element 1048548 (bytes 4194192..4194195), past the end: stray"
    )
    tab.press("0")
    assert tab.pixels(picture, "stray") < close / 10 and tab.pixels(picture, "view") > 10_000
    tab.press("1")
    assert tab.pixels(picture, "stray") > close / 2


@pytest.mark.parametrize("start", [-(2**40), 2**40])
def test_lanes_far_outside_the_tensor_are_in_view(tab, opened, start):
    assert_opens_on(tab, opened(fills(torch.zeros(4, 8), start)).findings[0])
    assert readout(tab, "out_ptr").startswith(f"element {start} ")


def test_lanes_too_far_to_place_are_counted(tab, opened):
    opened(fills(torch.zeros(4, 8), 2**58))
    assert "32 stray, 32 with no place to draw" in tab.pictures()[0]


@pytest.mark.parametrize(
    ("view", "start", "down", "across", "first", "below"),
    [
        (torch.zeros(2, 3, 4, 8), 128, 8, 1, "[1, 1, 0, 0], element 128", "[1, 1, 1, 0]"),
        (torch.zeros(8, 6).T, 1, 1, 6, "[1, 0], element 1", "[1, 1]"),
        (torch.zeros(9, 20)[2:8, 3:15], 21, 20, 1, "[1, 1], element 21", "[2, 1]"),
        (torch.zeros(8, 32)[:, ::2], 4, 32, 2, "[0, 2], element 4", "[1, 2]"),
    ],
    ids=["four axes", "transposed", "sliced", "with gaps"],
)
def test_cells_have_the_indices_of_their_view(tab, opened, view, start, down, across, first, below):
    assert not opened(fills(view, start, 0, down, across)).findings
    assert readout(tab, "out_ptr").startswith(first)
    tab.press("ArrowDown")
    assert tab.text(".readout").startswith(below) and "active in the store" in tab.text(".readout")


def test_lanes_outside_a_view_are_drawn_in_its_storage(tab, opened):
    opened(fills(torch.zeros(6, 20)[1:5, 2:8], down=20))
    assert "8 out of view, elements 6..67; 24 active" in tab.pictures()[0]
    assert tab.pixels(tab.picture("out_ptr"), "storage") > 1000
    assert "element 6 (bytes 24..27), outside the view" in readout(tab, "out_ptr")


def test_a_tile_that_points_into_two_tensors_shows_in_both(tab, opened):
    kernel = kernel_of(
        "v = tl.load(tl.where(i < 6, x_ptr + i, out_ptr + i)); tl.store(x_ptr + i, v)"
    )
    opened(lambda: kernel[(1,)](torch.zeros(16), torch.zeros(16), 16))
    tab.press("n")
    assert {
        "x_ptr float32[16]: 6 active; touched by other steps",
        "out_ptr float32[16]: 10 active",
    } <= set(tab.pictures())
    tab.press("n")
    assert "out_ptr float32[16]: touched by other steps" in tab.pictures()


def test_a_race_shows_each_side_and_what_they_share(tab, opened):
    opened(fills(torch.zeros(64), step=20, programs=2))
    assert "12 touched by both, elements 20..31; 32 in the store at line" in tab.pictures()[0]
    for colour in ("overlap", "rival", "active"):
        assert tab.pixels(tab.picture("out_ptr"), colour) > 500
    assert tab.text('[data-key="Program"] :checked') == "program (1, 0, 0)"
    tab.find("button:has-text('Other side')").press("Enter")
    assert tab.text('[data-key="Program"] :checked') == "program (0, 0, 0)"
    assert "12 touched by both" in tab.pictures()[0] and "(1, 0, 0)" in tab.pictures()[0]


def test_each_line_has_its_traffic(tab, opened):
    opened(copies(128, n=96), fills(torch.zeros(4, 16), down=16, across=2))

    def figures():
        return tab.frame.locator("#source td.figure").all_text_contents()

    assert tab.text("#finding").startswith("clean") and "2 launches checked" in tab.text("#verdict")
    assert figures() == ["384 B", "25%", "128 B", "512 B", "0%", "128 B"]
    tab.press("}")
    assert figures() == ["128 B", "0%", "4 B"]


def test_the_keyboard_picks_programs_steps_and_lines(tab, opened):
    opened(copies(100, n=100))
    assert "28 stray" in tab.pictures()[0]
    tab.press("p")
    assert "x_ptr float32[128] · 32 to a row: 4 active; 28 masked" in tab.pictures()[0]
    tab.press("[")
    assert tab.text('[data-key="Program"] :checked') == "program (2, 0, 0)"
    assert "load of 32 lanes from x_ptr · 128 B moved, 0% of lanes masked" in tab.text(".summary")
    tab.press("[", "[", "[")
    tab.find("#source button[tabindex='0']").focus()
    tab.press("ArrowDown")
    assert tab.text(".summary").startswith("4 traced steps on line")
    assert "28 stray, elements 100..127; 100 active" in tab.pictures()[0]
    tab.press("f")
    assert "28 stray, elements 100..127; 4 active" in tab.pictures()[0]
    # From a cell to the step that touched it, and on along the timeline.
    readout(tab, "out_ptr", "ArrowUp", "ArrowUp", "Enter")
    assert tab.text('[data-key="Program"] :checked') == "program (1, 0, 0)"
    tab.picture("Timeline").focus()
    tab.press("ArrowUp", "ArrowLeft")
    assert "program (0, 0, 0)" in tab.text(".timeline .readout") and "load" in tab.text(".summary")


def test_tab_reaches_every_picture_and_shows_where_it_is(tab, opened):
    opened(copies(100))
    reached = set()
    while len(reached) < 40:
        tab.page.keyboard.press("Tab")
        name, outline = tab.page.evaluate(
            """() => {
              const node = document.activeElement;
              const outline = node === document.body ? null : getComputedStyle(node).outlineStyle;
              return [node.ariaLabel ?? node.outerHTML, outline];
            }"""
        )
        if outline is None or name in reached:
            break
        assert outline == "solid", name
        reached.add(name)
    assert len(tab.pictures()) == 3 and reached >= set(tab.pictures())


def test_the_pointer_reads_zooms_and_picks(tab, opened):
    opened(copies(100))
    picture, mouse = tab.picture("out_ptr"), tab.page.mouse
    box = picture.bounding_box()
    x, y = box["x"] + 48, box["y"] + 28
    mouse.move(x, y)
    assert tab.text(".readout").startswith("[0], element 0 (bytes 0..3): touched by the store")
    mouse.click(x, y)
    assert tab.text('[data-key="Program"] :checked') == "program (0, 0, 0)"
    tab.press("+")
    mouse.move(x + 200, y)
    mouse.down()
    mouse.move(x, y)
    mouse.up()
    mouse.move(x + 1, y)
    assert tab.text(".readout").startswith("[6], element 6 ")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_marks_differ_with_no_colour(tab, opened, theme):
    opened(copies(100))
    greys = tab.page.evaluate(
        """(isDark) => {
          setTheme(isDark);
          return MARKS.slice(1).map((name) => {
            const pen = new OffscreenCanvas(8, 8).getContext("2d");
            pen.filter = "grayscale(1)";
            pen.fillStyle = paint.mark(MARK[name]);
            pen.fillRect(0, 0, 8, 8);
            return [name, [...pen.getImageData(0, 0, 8, 8).data].filter((_, at) => at % 4 === 0)];
          });
        }""",
        theme == "dark",
    )
    for at, (name, one) in enumerate(greys):
        for other_name, other in greys[:at]:
            unlike = sum(abs(a - b) > 48 for a, b in zip(one, other, strict=True))
            assert unlike >= 8, (name, other_name)


def test_the_users_text_stays_text(tab, opened, tmp_path):
    markup = "</script><!-- <img src=x onerror=alert(1)> $members café 日本"
    line = f'    tl.device_assert(n < 0, "{markup}")  # {markup}'
    path = tmp_path / "<b>é<" / "script><!--.py"
    path.parent.mkdir()
    lines = "import triton, triton.language as tl", "@triton.jit", "def k(n):", line, "k[(1,)](2)"
    path.write_bytes("\r\n".join(lines).encode())
    assert_shows(tab, opened(lambda: runpy.run_path(str(path))).findings[0], line)
    assert markup in tab.text("#finding h2") and tab.text("#source .file") == str(path)
    assert tab.frame.locator("img, b").count() == 0


def test_the_page_may_not_load_anything(tab, opened, tmp_path):
    opened(copies(100))
    (tmp_path / "other.js").write_text("document.title = 'loaded'")
    broken = tab.page.evaluate(
        """() => new Promise((resolve) => {
          addEventListener("securitypolicyviolation", (event) => resolve(event.originalPolicy));
          const script = document.createElement("script");
          Object.assign(script, { src: "other.js", onload: () => resolve("") });
          document.head.append(script);
        })"""
    )
    assert broken.startswith("default-src 'none'") and "http" not in broken and "*" not in broken
    tab.settle()
    tab.complaints.clear()


def test_a_run_with_no_launch_does_not_pass_for_clean(tab, opened):
    opened()
    assert "No kernel launch was checked" in tab.text("#finding")
    tab.press("n", "]", "}", "f", "a")


def test_a_run_whose_fault_is_excused_says_so(tab, opened, tmp_path):
    opened(copies(100), write_baseline=tmp_path / "known.json")
    assert "but what is silenced or in the baseline" in tab.text("#finding")
    assert tab.text("#verdict") == "1 launch checked, 1 in the baseline"


def test_an_unchecked_launch_says_why_and_where(tab, opened):
    ptx = "redux.sync.add.s32 $0, $1, -1;"
    assembly = f'tl.inline_asm_elementwise("{ptx}", "=r,r", [i], tl.int32, True, 1)'
    kernel = kernel_of(f"tl.store(out_ptr + i, {assembly})")
    opened(copies(128), lambda: kernel[(1,)](torch.zeros(16), torch.zeros(16), 16))
    assert tab.text("#verdict") == "1 launch checked, 1 unchecked"
    assert "redux.sync.add.s32 is not supported" in tab.text("#finding h2")
    assert assembly in tab.text("#source tr.unchecked")


def test_what_the_cap_dropped_is_said_and_the_fault_is_kept(tab, opened):
    many = copies(4096, n=4096, block=4, programs=1024)
    report = opened(many, copies(100), programs="all", trace_limit=0.02)
    assert tab.is_in_sight("#dropped") and "events to stay under 20.5 KiB" in tab.text("#dropped")
    assert_opens_on(tab, report.findings[0])


def test_any_of_thousands_of_programs_can_be_reached(tab, opened):
    opened(copies(20_000, n=20_000, block=4, programs=5000), programs="all")
    assert "10,000 traced steps · 156 KiB moved" in tab.text(".summary")
    menu = tab.find('[data-key="Program"]')
    assert menu.locator("option").count() < 1000
    menu.select_option(label="program (2600, 0, 0)")
    menu.select_option(label="program (2607, 0, 0)")
    assert readout(tab, "x_ptr").startswith("[10428], ")


def test_traces_share_a_notebook_and_keep_to_themselves(tab, tmp_path):
    outputs = []
    for size in (100, 120):
        with tilesan.checking(trace=tmp_path / "t.trace"), suppress(tilesan.KernelFault):
            copies(size)()
        outputs.append(tilesan.load_trace(tmp_path / "t.trace")._repr_html_())
    (tmp_path / "notebook.html").write_text(
        "<meta charset=utf-8><style>body { width: 800px } h2, canvas { display: none }</style>"
        "<script>keys = 0; addEventListener('keydown', () => keys++, true)</script>"
        + "".join(outputs),
        encoding="utf-8",
    )
    tab.open(tmp_path / "notebook.html")
    first, second = (each.content_frame() for each in tab.page.query_selector_all("iframe"))
    tab.frame = first
    tab.settle()
    assert tab.is_in_sight("#finding h2") and tab.is_in_sight("#source tr.error")
    assert tab.pixels(tab.picture("out_ptr"), "stray") > 500
    tab.find("#verdict").click()
    tab.press("p")
    assert "load" in tab.text(".summary") and tab.page.evaluate("keys") == 0
    assert "store" in second.locator(".summary").text_content()
    assert "store of 8 lanes past" in second.locator("#finding h2").text_content()
