"""The HTTP API and the client, over a real engine and a real socket, without Ray."""

import io
import socket
import time
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import openai
import pymupdf
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from pagefork import Client, Options, PageforkError
from pagefork.events import PageDone, RegionDone
from pagefork.model.codec import Codec
from pagefork.reading.ink import Ink
from pagefork.serving.service import admission
from tests.support.samples import WORDS, strip_pdf, wait_until, words_of
from tests.support.service import KEY, QUEUE, serving


@pytest.fixture(scope="module")
def service(reader_model):
    with serving(reader_model) as state:
        yield state


def post(service, data, name="file.pdf", **form):
    return service.http.post("/v1/parse", files={"file": (name, data)}, data=form)


def metric(service, name, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return sum(s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items())


@pytest.fixture
def pdf(tmp_path):
    (tmp_path / 'három "szó".pdf').write_bytes(strip_pdf(*WORDS))
    return tmp_path / 'három "szó".pdf'


def test_the_client_parses_and_streams(service, pdf):
    client = Client(service.url, api_key=KEY)
    document = client.parse(pdf, "2-3")
    assert words_of(document) == ["Flood", "Neap"] and document.pages[0].name == 'három "szó"_1'
    assert words_of(client.parse(pdf, sequential=True)) == list(WORDS)
    assert (
        words_of(client.parse(pdf, layout_only=True)) == words_of(client.parse(pdf, categories=["code", "item"])) == []
    )
    *regions, done = client.stream(pdf, Options("3", figures=True))
    assert isinstance(done, PageDone) and set(regions) == {
        RegionDone(2, replace(region, score=None)) for region in done.page.regions
    }
    assert Image.open(io.BytesIO(done.figures[1])).size == (41, 17)


def test_a_repair_is_counted_unless_the_request_turns_it_off(service, pdf, monkeypatch):
    monkeypatch.setattr(Ink, "is_prose", lambda *_: True)  # The last page's graphic then looks like framed prose.
    client = Client(service.url, api_key=KEY)
    before = metric(service, "pagefork_repairs_tried_total", repair="framed-prose")
    *_, done = client.stream(pdf, Options("3"))
    assert [count[:2] for count in done.repairs if count.name == "framed-prose"] == [("framed-prose", 1)]
    client.parse(pdf, "3", disabled_repairs=["framed-prose", "rejoin"])
    assert metric(service, "pagefork_repairs_tried_total", repair="framed-prose") == before + 1
    assert 'pagefork_repairs_helped_total{repair="rejoin"} 0.0' in service.http.get("/metrics").text


def test_the_text_layer_can_be_left_out_and_the_furniture_kept(service):
    (pdf := pymupdf.open()).new_page(width=200, height=200).insert_text((20, 90), "The tide turns.", fontsize=6)
    pdf[0].insert_text((100, 190), "7", fontsize=6)

    def printed(**fields):
        return {"tide", "7"} & set(post(service, pdf.tobytes(), format="markdown", **fields).text.split())

    assert (printed(), printed(furniture=True)) == ({"tide"}, {"tide", "7"})
    assert printed(no_text_layer=True, furniture=True) == set()


def test_whole_answers_in_each_format(service):
    data = strip_pdf("Ebb", "Neap")
    assert post(service, data, format="markdown").text == "Ebb\n\nNeap\n"
    assert '<img src="data:image/png;base64,' in post(service, data, format="html", figures=True).text
    (figure,) = post(service, data, figures=True).json()["figures"]
    assert (figure["page_index"], figure["id"], b64decode(figure["url"].partition(",")[2])[1:4]) == (1, 1, b"PNG")


def test_sixteen_uploads_of_one_name_at_once(service):
    words, before = [WORDS[n % 3] for n in range(16)], metric(service, "pagefork_pages_total")
    with ThreadPoolExecutor(16) as pool:
        texts = pool.map(lambda word: post(service, strip_pdf(word, word), "page.png", format="markdown").text, words)
    assert list(texts) == [f"{word}\n\n{word}\n" for word in words]
    assert metric(service, "pagefork_pages_total") == before + 32


def huge_png():
    Image.new("1", (13_000, 13_000)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("data", "form", "status", "cause"),
    [
        (b"", {}, 400, "empty"),
        (strip_pdf(*WORDS)[:500], {}, 400, "cut off"),
        (pymupdf.open(stream=strip_pdf("Ebb")).tobytes(encryption=5, user_pw="x"), {}, 400, "password"),
        (huge_png(), {}, 413, "pixels"),
        (strip_pdf("Ebb"), {"pages": "4"}, 400, "no page of 4"),
        (strip_pdf("Ebb"), {"categories": "tables"}, 400, "not a category"),
        (strip_pdf("Ebb"), {"format": "docx"}, 422, "format"),
        (strip_pdf("Ebb"), {"page": "5"}, 400, "'page' is not a field; they are file, pages,"),
    ],
    ids=["empty", "cut", "locked", "huge", "pages", "categories", "format", "misspelt"],
)
def test_a_bad_request_gets_a_4xx_that_names_the_cause(service, data, form, status, cause, stream):
    response = post(service, data, **form, stream=stream)
    assert response.status_code == status and cause in response.json()["detail"]


def test_a_body_that_is_too_long_or_of_unknown_length_is_refused_unread(service, monkeypatch):
    monkeypatch.setitem(admission.MAX_BYTES, "/v1/parse", 1 << 20)
    assert "at most 1 MiB" in post(service, bytes(2 << 20)).json()["detail"]
    assert service.http.post("/v1/parse", content=iter([b"x"])).status_code == 411


def test_a_full_queue_says_when_to_come_back_and_the_client_does(service, pdf):
    service.gate.clear()
    with ThreadPoolExecutor(QUEUE + 1) as pool:
        try:
            waiting = [pool.submit(post, service, strip_pdf("Ebb")) for _ in range(QUEUE)]
            wait_until(lambda: metric(service, "pagefork_open_requests") == QUEUE)
            refused = post(service, strip_pdf("Ebb"))
            with pytest.raises(PageforkError, match="queue is full"):
                Client(service.url, api_key=KEY, patience_s=0).parse(pdf)
            patient = pool.submit(Client(service.url, api_key=KEY).parse, pdf)
            wait_until(lambda: metric(service, "pagefork_requests_total", status="429") >= 3)
        finally:
            service.gate.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert {future.result().status_code for future in waiting} == {200} and words_of(patient.result()) == list(WORDS)


def test_the_key_guards_all_but_health_and_docs(service, pdf):
    with pytest.raises(PageforkError, match=r"API key .*401"):
        Client(service.url, api_key="another").parse(pdf)
    paths = ("/v1/models", "/metrics", "/health", "/docs", "/openapi.json")
    answers = [httpx.get(service.url + path, trust_env=False) for path in paths]
    assert [answer.status_code for answer in answers] == [401, 401, 200, 200, 200]
    assert (
        "http" not in answers[3].text.replace("http-equiv", "") and "/v1/chat/completions" in answers[4].json()["paths"]
    )
    service.is_healthy = False
    assert service.http.get("/health").status_code == 503


def test_the_openai_client(service, reader_model):
    client = openai.OpenAI(base_url=f"{service.url}/v1", api_key=KEY, max_retries=0)
    png = b64encode(pymupdf.open(stream=strip_pdf("Flood"))[0].get_pixmap(dpi=144).tobytes()).decode()

    def ask(part, **options):
        content = [{"type": "text", "text": "Parse."}, part]
        return client.chat.completions.create(
            model="reader", messages=[{"role": "user", "content": content}], **options
        )

    assert [model.id for model in client.models.list()] == [client.models.retrieve("a/reader").id] == ["a/reader"]
    with pytest.raises(openai.NotFoundError, match="this serves a/reader"):
        client.models.retrieve("another")
    answer = ask({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png}"}}, temperature=0)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("Flood\n", "stop")
    # The trunk is five tokens and its end, and the branch five letters and its end.
    assert (answer.usage.completion_tokens, answer.usage.total_tokens - answer.usage.prompt_tokens) == (12, 12)
    assert answer.usage.prompt_tokens == len(Codec.load(reader_model).prompt(Image.new("RGB", (400, 32))).tokens)
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png}"}}
    *_, last = ask(part, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], answer.usage)
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{b64encode(strip_pdf(*WORDS)).decode()}"}
    chunks = list(ask({"type": "file", "file": file}, stream=True))
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Ebb\n\nFlood\n\nNeap\n"
        and len(chunks) == 5
    )
    for url in (f"{service.url}/health", f"file://{__file__}"):
        with pytest.raises(openai.BadRequestError, match="fetches nothing"):
            ask({"type": "image_url", "image_url": {"url": url}})


def test_a_second_file_and_an_option_in_the_url_are_refused(service):
    file = ("file", ("a.pdf", strip_pdf("Ebb")))
    assert "one file, and this has 2" in service.http.post("/v1/parse", files=[file, file]).json()["detail"]
    assert "'pages' is in the URL" in service.http.post("/v1/parse?pages=5", files=[file]).json()["detail"]
    assert service.http.post("/v1/parse", files=[file], data={"categories": ["text", "code"]}).is_success


def test_without_a_key_only_its_own_host_and_origin_are_answered(service, reader_model):
    def statuses(server, **headers):
        upload = server.http.post("/v1/parse", files={"file": strip_pdf("Ebb")}, headers=headers)
        return {upload.status_code, server.http.get("/v1/models", headers=headers).status_code}

    with serving(reader_model, key=None) as keyless:
        for own in (
            {},
            {"Origin": keyless.url},
            {"Host": "LocalHost:9000", "Origin": "http://localhost:9000"},
            {"Host": "[::1]"},
        ):
            assert statuses(keyless, **own) == {200}
        for origin in ("http://site.test", "http://127.0.0.1:1", "null"):
            assert statuses(keyless, Origin=origin) == {403}
        for host in ("site.test", "127.0.0.1.site.test:8000"):
            assert statuses(keyless, Host=host, Origin=f"http://{host}") == statuses(keyless, Host=host) == {403}
    assert statuses(service, Host="site.test") == {200}


@pytest.mark.parametrize("path", ["/v1/parse", "/v1/chat/completions"])
@pytest.mark.parametrize("trickles", [False, True])
def test_a_stalled_upload_loses_its_place(service, monkeypatch, path, trickles):
    monkeypatch.setattr(admission, "STALL_S", 0.5)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 9999\r\n"
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as client:
        client.sendall(f"{head}Content-Type: application/x-www-form-urlencoded\r\n\r\n".encode())
        wait_until(lambda: metric(service, "pagefork_open_requests") == 1)
        while trickles and metric(service, "pagefork_open_requests"):
            client.sendall(b"x")
            time.sleep(0.05)
        assert client.recv(4096).startswith(b"HTTP/1.1 408")
    wait_until(lambda: metric(service, "pagefork_open_requests") == 0)


def test_a_request_may_wait_for_the_model_longer_than_an_upload_may_stall(service, monkeypatch):
    monkeypatch.setattr(admission, "STALL_S", 0.5)
    service.after_region.clear()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(post, service, strip_pdf("Ebb"), stream=True)
        time.sleep(1.5)
        service.after_region.set()
    assert answer.result().text.endswith('{"type": "done"}\n')
