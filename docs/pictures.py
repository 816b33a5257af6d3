"""Draws the README's three pictures from the demo's drawn study: python -m docs.pictures. It needs Chromium."""

import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import chromium
from tests.support.network import ANGIONODE

FOLDER = Path(__file__).parent / "pictures"


def photograph_review_page(link: str, path: Path) -> None:
    with chromium(viewport={"width": 1360, "height": 840}) as page:
        page.goto(link)
        page.locator(".studies a").click(timeout=120_000)
        page.locator(".runs a").first.click(timeout=120_000)
        page.wait_for_selector("#stage[data-frame]", timeout=120_000)
        page.locator(".item .title").first.click(timeout=120_000)
        page.get_by_role("button", name="Zoom out").click()
        page.mouse.move(0, 0)
        page.screenshot(path=path)


def main(scratch: Path) -> None:
    command = [*ANGIONODE, "demo", "--wait", f"--out={scratch}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line for line in demo.stdout if line.startswith("http"))
            photograph_review_page(link.strip(), scratch / "review.png")
        finally:
            demo.terminate()
    FOLDER.mkdir(exist_ok=True)
    for made, name in (("overlay", "key-image"), ("study", "study-summary"), ("review", "review-page")):
        Image.open(scratch / f"{made}.png").convert("RGB").save(FOLDER / f"{name}.jpg", quality=88, subsampling=0)
        print(FOLDER / f"{name}.jpg")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
