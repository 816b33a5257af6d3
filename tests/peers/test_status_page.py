from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.files import NAME, small_frames, xa
from tests.support.network import PASSWORD, RESULT_CLASSES, owed, store, wait_for

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


def test_the_page_shows_each_state_and_retries(tiny, start_node, make_pacs):
    pacs, dead = make_pacs(classes=RESULT_CLASSES[1:]).start(), make_pacs()
    node = start_node(f"--to={pacs.address}", f"--to={dead.address}", plugins="tiny", http_password=PASSWORD)
    run = xa(PatientName=f"{NAME}{MARKUP}")
    store(node.port, run, xa(small_frames() | 255), xa(BodyPartExamined="RAISE"), calling="<i>LAB</i>")
    job, _, failed = node.jobs()
    wait_for(lambda: failed.outcome() and not owed(job, pacs.address) and "cannot be reached" in str(node.records()[0]))

    with chromium(http_credentials={"username": "angionode", "password": PASSWORD}) as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(node.url)
        card = page.locator(f"#run-{job.id}")
        expect(card.locator(".patient")).to_contain_text(MARKUP)
        expect(page.locator("article b, article i, script")).to_have_count(0)
        for words in ("from <i>LAB</i>", "400 dark pixels", "seg.dcm refused", "sr.dcm stored", "cannot be reached"):
            expect(card).to_contain_text(words)
        expect(card.locator("img")).not_to_have_js_property("naturalWidth", 0)
        for words in ("nothing is dark", "internal error: KeyError", "Research use only"):
            expect(page.locator("body")).to_contain_text(words)

        pacs.entity.add_supported_context(RESULT_CLASSES[0])
        pacs.stop()
        pacs.start()
        card.get_by_role("button", name="Retry").click()
        wait_for(lambda: len(pacs.answers(run)) == 3)
        wait_for(lambda: "cannot be reached" in str(node.records()[0]))
        page.reload()
        page.get_by_role("link", name="Need attention (2)").click()
        expect(page.locator("article")).to_have_count(2)
        assert all(url.startswith(node.url) for url in requested)
