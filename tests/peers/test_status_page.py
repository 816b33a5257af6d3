"""The operator's page in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import chromium, screenshots, watched
from tests.support.files import NAME, save, small_frames, xa
from tests.support.network import PASSWORD, store, wait_for

MARKUP = "<img><b>&amp;"


def test_the_page_follows_the_node_and_keeps_the_users_place(tiny, start_node, make_pacs, tmp_path):
    pacs = make_pacs()
    node = start_node(f"--to={pacs.address}", plugins="tiny", http_password=PASSWORD)
    ideographic = xa(SpecificCharacterSet="ISO_IR 192", PatientName="Yamada^Tarou=山田^太郎=やまだ^たろう")
    runs = xa(PatientName=f"{NAME}{MARKUP}"), ideographic, xa(), xa()
    store(node.port, *runs, xa(small_frames() | 255), xa(BodyPartExamined="RAISE"), calling="<i>LAB</i>")
    (cut := save(xa(), tmp_path / "cut.dcm")).write_bytes(cut.read_bytes()[:-3000])
    store(node.port, cut, calling="OLDLAB")
    job, *_, skipped, failed = node.jobs()
    wait_for(failed.outcome)

    with chromium(http_credentials={"username": "angionode", "password": PASSWORD}) as page, watched(page, node.url):
        page.goto(f"{node.url}/status")
        card = page.locator(f"#run-{job.id}")
        expect(card.locator(".patient")).to_contain_text(MARKUP)
        expect(page.locator("article :is(b, i, img)")).to_have_count(0)
        expect(card).to_contain_text("from <i>LAB</i>")
        for words in (
            "Yamada Tarou (山田 太郎, やまだ たろう)",
            "nothing is dark",
            "internal error: KeyError",
            "Research use",
        ):
            expect(page.locator("body")).to_contain_text(words)
        for words in ("OLDLAB", "truncated"):
            expect(page.locator("#refusals")).to_contain_text(words)
        screenshots(page, tmp_path / "status")
        names = [button.get_attribute("aria-label") for button in page.get_by_role("button").all()]
        assert len(set(names)) == len(names) > 2

        page.locator(f"#run-{failed.id}").get_by_role("button", name="Dismiss").click()
        expect(page.locator(f"#run-{failed.id} .tag")).to_have_text("failed, dismissed")
        expect(page.locator(f"#run-{failed.id} .bad")).to_have_count(0)

        page.set_viewport_size({"width": 900, "height": 400})
        (retry := card.get_by_role("button", name="Retry")).focus()
        top, updated = retry.bounding_box()["y"], page.locator("#updated").inner_text()
        expect(page.locator("#updated")).not_to_have_text(updated)
        expect(retry).to_be_focused()
        assert (retry.bounding_box()["y"], page.evaluate("scrollY > 0")) == (top, True)

        page.get_by_role("link", name="Waiting (4)").click()
        expect(page.locator("article", has_text="cannot be reached")).to_have_count(4)
        pacs.respond = lambda event: 0xA700
        pacs.start()
        page.get_by_role("button", name="Retry destination").click()
        expect(page.locator("article", has_text="out of resources, and may be full")).to_have_count(4)
        pacs.respond = lambda event: 0
        page.get_by_role("button", name="Retry destination").click()
        expect(page.get_by_role("link", name="Waiting (0)")).to_have_attribute("aria-current", "page")
        expect(page.locator("body")).not_to_contain_text("cannot be reached")
        expect(page.locator("#destinations")).to_contain_text("Last contact: 2")
        assert [len(pacs.answers(run)) for run in runs] == [3] * 4

        page.goto(f"{node.url}/runs/{skipped.id}")
        expect(page.locator("#stage")).to_have_attribute("data-frame", "3")
        expect(page.get_by_role("button", name="Analyse anyway")).to_be_visible()
        screenshots(page, tmp_path / "skipped")
