import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from tests.support.pages import grade_page
from upliftbench.graders import GradingContext
from upliftbench.spec.checks import BrowserCheck
from upliftbench.spec.tree import File

pytestmark = pytest.mark.system

COUNTER = "<button id=add onclick='out.textContent++'>Add</button><p id=out>0</p>"
COUNT_TO_ONE = [{"click": "#add"}, {"expect": "text('#out') == '1'"}]


def browse(workspace, steps, **options):
    return grade_page({"kind": "browser", "steps": steps, "frames": 20, **options}, workspace)


def passes(result):
    assert result.score == 1, result


def test_a_working_page_passes_and_a_broken_one_names_the_step():
    passes(browse(COUNTER, COUNT_TO_ONE))
    broken = browse(COUNTER.replace("++", "--"), COUNT_TO_ONE)
    assert broken.score == 0
    assert "step 2 (expect: text('#out') == '1') failed: it stayed false" in broken.checks[0].log
    assert "nothing matches #add" in browse("<p>Hello", COUNT_TO_ONE).checks[0].log
    missing = browse("<p>Hello", [{"run": "text($$('li')[3])"}, {"expect": "true"}])
    assert "the element is not on the page" in missing.checks[0].log


def test_a_covered_button_is_not_clicked():
    assert browse(COUNTER + "<div style='position:fixed;inset:0'></div>", COUNT_TO_ONE).score == 0


def test_every_kind_of_step_reaches_the_page():
    page = """<!doctype html><style>#far:hover { color: red } @keyframes grow { from { width: 0 } }
    .grow { width: 100px; animation: grow 50ms linear }</style>
    <input id=field><div id=bar style="height: 2000px"></div><p id=far>Far</p>"""
    steps = [
        {"press": "Tab"},
        {"type": "héllo"},
        {"expect": "$('#field').value == 'héllo' && focused('#field')"},
        {"hover": [400, 300]},
        {"scroll": [0, 250]},
        {"expect": "scrollY == 250"},
        {"hover": "#far"},
        {"expect": "css('#far', 'color') == 'rgb(255, 0, 0)'"},
        {"viewport": [320, 480]},
        {"media": ["dark", "reduced-motion"]},
        {"expect": "innerWidth == 320 && matchMedia('(prefers-color-scheme: dark)').matches"},
        {"media": "print"},
        {"expect": "matchMedia('print and (prefers-reduced-motion: no-preference)').matches"},
        {"animations": "hold"},
        {"run": "$('#bar').className = 'grow'; await frames(10); seek(0.5); window.kept = 7"},
        {"expect": "box('#bar').width == 50 && kept == 7"},
        {"animations": "release"},
        {"expect": "box('#bar').width == 100"},
    ]
    passes(browse(page, steps))


def test_files_are_served_and_links_can_be_followed():
    files = {
        "index.html": "<a href='next one/'>Next</a>",
        "next one/index.html": "<p></p><script type=module src=/app.mjs?v=1></script>",
        "app.mjs": "document.querySelector('p').append(await (await fetch('/a.txt')).text())",
        "a.txt": "你好",
    }
    passes(browse(files, [{"click": "a"}, {"expect": "text('p') == '你好'"}]))


def test_scripts_can_be_turned_off():
    assert browse(COUNTER, COUNT_TO_ONE, scripts=False).score == 0
    passes(browse(COUNTER, [{"click": "#add"}, {"expect": "text('#out') == '0'"}], scripts=False))


@pytest.mark.parametrize("files", [{}, {"index.html": File(b"/etc/hostname", "symlink")}])
def test_a_missing_page_scores_zero(files):
    result = browse(files, [{"expect": "true"}])
    assert result.score == 0
    assert "index.html is missing" in result.checks[0].log


@pytest.mark.parametrize(
    "page", ["<script>for (;;);</script>", "<button id=add onclick='for (;;);'>Add</button>"]
)
def test_a_hanging_page_scores_zero_and_spares_the_next(page):
    result = browse(page, COUNT_TO_ONE, seconds=0.5)
    assert result.score == 0
    assert "not done in 0.5 s" in result.checks[0].log
    passes(browse(COUNTER, COUNT_TO_ONE))


def test_a_wait_that_never_ends_scores_zero():
    result = browse(COUNTER, [{"expect": "await new Promise(() => {})"}], seconds=0.5)
    assert result.score == 0


def test_a_page_may_redirect_but_not_for_ever():
    redirect = "<script>location.replace('next.html')</script>"
    passes(browse({"index.html": redirect, "next.html": COUNTER}, COUNT_TO_ONE))
    assert browse({"index.html": redirect, "next.html": redirect}, COUNT_TO_ONE).score == 0


def test_a_link_to_another_site_scores_zero():
    assert browse("<a id=add href='https://elsewhere.test/'>Add</a>", COUNT_TO_ONE).score == 0


def test_a_stop_is_a_fault_not_a_zero():
    stop = threading.Event()
    threading.Timer(1, stop.set).start()
    check = {"kind": "browser", "steps": COUNT_TO_ONE}
    result = grade_page(check, "<script>for (;;);</script>", context=GradingContext(stop=stop))
    assert result.score is None
    assert "stopped" in result.fault


def test_the_page_reaches_no_server():
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        host, stun = (f"127.0.0.1:{server.getsockname()[1]}" for server in (tcp, udp))
        page = f"""<link rel=preconnect href="http://{host}"><img src="http://{host}/a.png">
        <iframe src="http://{host}/"></iframe><script type=module>
        const closed = `new Promise(done => new WebSocket("ws://{host}").onclose = () => done(1))`;
        const worker = new Worker(URL.createObjectURL(new Blob([closed + ".then(postMessage)"])));
        const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{stun}"}},
          {{urls: "turn:{host}?transport=tcp", username: "a", credential: "b"}}]}});
        peer.createDataChannel("a"); peer.setLocalDescription();
        await Promise.allSettled([fetch("http://{host}/"), eval(closed),
          new Promise(done => worker.onmessage = done), new WebTransport("https://{stun}").ready]);
        document.title = "done";</script>"""
        steps = [{"expect": "document.title == 'done'"}, {"run": "await frames(30)"}]
        passes(browse(page, steps, frames=1200))
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_the_page_reads_neither_local_files_nor_the_check(tmp_path):
    secret = tmp_path / "secret.js"
    secret.write_text("document.title = 'read'")
    page = f"""<script src="{secret.as_uri()}"></script><body><script type=module>
    const status = (url) => fetch(url).then((reply) => reply.status, () => "refused");
    const urls = ["{secret.as_uri()}", "/link", "/steps.yaml", "/..%2F..{secret}"];
    document.body.append(await Promise.all(urls.map(status)))</script>"""
    steps = "- expect: text('body') == 'refused,404,404,404' && document.title == ''"
    workspace = {"index.html": page, "link": File(bytes(secret), "symlink")}
    check = {"kind": "browser", "steps_file": "steps.yaml"}
    passes(grade_page(check, workspace, {"steps.yaml": {"steps.yaml": steps}}))


def test_the_page_cannot_patch_what_the_check_calls():
    patch = "Element.prototype.getBoundingClientRect = () => ({width: 7}); eval = () => true"
    assert browse(f"<p>Hi<script>{patch}</script>", [{"expect": "box('p').width == 7"}]).score == 0


def test_threads_share_the_browser_but_no_state():
    def once(number):
        count = "document.title = localStorage.n = ~~localStorage.n + 1"
        page = f"<p>{number}</p><script>{count}</script>"
        return browse(page, [{"expect": "document.title == 1 && text('p') % 2 == 0"}]).score

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(once, range(6))) == [1, 0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "\ufeff- click: '#add'\r\n\r\n- expect: text('#out') == '1'\r\n"),
        ("a.JSON", '\ufeff[\n\t{"click": "#add"},\n\t{"expect": "text(\'#out\') == 1"}]'),
    ],
)
def test_steps_can_live_in_a_file(name, content):
    passes(grade_page({"kind": "browser", "steps_file": name}, COUNTER, {name: {name: content}}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("- clik: a", 'step 1: unknown key "clik"; did you mean "click"?'),
        ("- click: a", "tests nothing"),
        ("- [", "is not a list of steps"),
        ("", "is not a list of steps"),
        ("- expect: 1 +", "step 1 (expect: 1 +) is invalid: SyntaxError"),
        ("- press: Escap\n- expect: 'true'", "step 1 (press: Escap) is invalid: unknown key"),
    ],
)
def test_a_mistake_in_the_check_is_a_fault_not_a_zero(content, message):
    check = {"kind": "browser", "steps_file": "a.yaml"}
    result = grade_page(check, COUNTER, {"a.yaml": {"a.yaml": content}})
    assert result.score is None
    assert message in result.fault


def test_an_old_browser_is_a_fault_not_a_zero():
    assert "too old" in browse(COUNTER, COUNT_TO_ONE, min_chromium=9999).fault


@pytest.mark.parametrize(
    ("steps", "message"),
    [([{"click": "a"}], "tests nothing"), ([{"click": "a", "expect": "b"}], "does one thing")],
)
def test_a_check_that_is_unclear_or_cannot_fail_is_refused(steps, message):
    with pytest.raises(ValidationError, match=message):
        BrowserCheck(kind="browser", steps=steps)
