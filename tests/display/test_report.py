import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from bayes_pe.cli import main
from tests import made_up

HOSTILE = [
    '<script>document.title="run"</script>',
    "<img src=x onerror=alert(1)>$\\frac$" + "w" * 80,
]
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on the PATH")
def test_the_report_stands_alone_fits_a_phone_and_shows_labels_as_text(tmp_path):
    truth, right = np.arange(200) % 2, made_up.table(made_up.beta_rates(200), 9)
    table = pd.DataFrame(np.take(HOSTILE, (truth[:, None] + ~right) % 2)).add_prefix("m")
    table.assign(truth=np.take(HOSTILE, truth), site=np.repeat(HOSTILE, 100)).to_csv(
        tmp_path / "<b>.csv", index=False
    )
    path = tmp_path / "report.html"
    words = [
        "report",
        str(tmp_path / "<b>.csv"),
        "--group",
        "site",
        "--metric",
        f"recall:{HOSTILE[1]}",
    ]
    assert main([*words, "--output", str(path)]) == 0

    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        text = page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        )
        assert page.locator("script").count() == 0
        assert re.match(r"Use |\d+ members are probably enough", page.inner_text(".answer"))
        assert "expect recall" in page.inner_text(".answer").lower()
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not errors
    assert all(words in text for words in (*HOSTILE, "<b>.csv", "Back-test", "seed", "numpy"))
