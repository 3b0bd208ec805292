"""An address that leads nowhere."""


def test_a_browser_gets_a_page_and_a_program_gets_json(served):
    browser = {"Accept": "text/html,*/*"}
    for path, headers, status, kind in (
        ("/nope", served.bearer | browser, 404, "text/html"),
        ("/nope", browser, 401, "text/html"),
        ("/nope", served.bearer, 404, "application/json"),
        ("/api/v1/nope", served.bearer | browser, 404, "application/json"),
    ):
        answer = served.ask(path, headers)
        assert (answer.status_code, answer.headers["Content-Type"].split(";")[0]) == (status, kind)
