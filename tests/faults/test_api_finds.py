"""What benchmarks/api_schema.py has found."""

from tests.server.served import serving


def test_the_api_keeps_to_http_and_to_its_schema(home):
    with serving(home, "serve") as served:
        wrong_method = served.ask("/api/v1/settings", method="DELETE")
        only_post = served.ask("/v1/traces")
        no_date = served.ask("/api/v1/runs?until=0")
        paths = served.get("/api/v1/openapi.json")["paths"]
        assert served.get("/api/v1/runs?until=2026-01-05") == []

    assert (wrong_method.status_code, wrong_method.headers["Allow"]) == (405, "GET, PATCH")
    assert (only_post.status_code, only_post.headers["Allow"]) == (405, "POST")
    assert no_date.status_code == 400 and no_date.json()["error"].startswith("until: ")
    assert paths["/healthz"]["get"]["security"] == []
    guarded = [(p, each) for p in paths for each in paths[p].values() if "security" not in each]
    assert [path for path, operation in guarded if "4XX" not in operation["responses"]] == []
