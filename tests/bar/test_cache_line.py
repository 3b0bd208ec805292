from tests.bar.desktop import bar_on
from tests.hooks.test_cache_clock import cached
from tests.support.command import eventually


def test_the_caches_clock_has_a_line_until_a_compaction(desktop, server, home):
    log = cached(400)
    with bar_on(desktop, home) as bar:
        bar.shows(r"Cache cold: next prompt \$0.38")
        eventually(lambda: bar.box[3] == 86)
        bar.keep_picture("cache")
        log.compact(100_000)
        eventually(lambda: bar.box[3] == 64)
