"""Working the reading app's page as a reader does."""

import time

from playwright.sync_api import expect


def shown(page):
    return int(page.locator("#frame").get_attribute("data-frame"))


def reaches(page, frame):
    expect(page.locator("#frame")).to_have_attribute("data-frame", str(frame))


def says(page, text, where="body"):
    expect(page.locator(where)).to_contain_text(text)


def all_saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def comes_true(page, script, argument=None):
    """Playwright's own polling evaluates text in the page, which the app's policy forbids."""
    deadline = time.monotonic() + 20
    while not page.evaluate(script, argument):
        assert time.monotonic() < deadline, script
        page.wait_for_timeout(20)


def press(page, *keys, to=None):
    for key in keys:
        page.keyboard.press(key)
    if to is not None:
        reaches(page, to)


def click(page, name, **options):
    page.get_by_role("button", name=name, exact=True).click(**options)


def key_event(page, key, code, shift=False):
    """A key as another layout reports it, which the browser treats as the keyboard's own."""
    event = {"key": key, "code": code, "modifiers": 8 if shift else 0}
    session = page.context.new_cdp_session(page)
    text = {"text": key} if len(key) == 1 else {}
    session.send("Input.dispatchKeyEvent", {"type": "keyDown", **event, **text})
    session.send("Input.dispatchKeyEvent", {"type": "keyUp", **event})


def stroke(page, across=0.25, down=0.5, button="left"):
    box = page.locator("#mask").bounding_box()
    x, y = box["x"] + box["width"] * across, box["y"] + box["height"] * down
    page.mouse.move(x, y)
    page.mouse.down(button=button)
    page.mouse.move(x + 20, y)
    page.mouse.up(button=button)


def painted(page):
    """How many pixels of the mask on the screen are painted."""
    return page.evaluate("""() => {
        const pixels = mask.getContext("2d").getImageData(0, 0, mask.width, mask.height);
        return pixels.data.filter((value, place) => place % 4 === 3 && value > 0).length;
    }""")


class SlowLink:
    """Holds back the page's changes until it is told to let them through."""

    def __init__(self, page):
        self.page, self.held, self.is_open = page, [], False
        page.route("**/changes", lambda r: r.continue_() if self.is_open else self.held.append(r))

    def release(self):
        while not self.held:
            self.page.wait_for_timeout(10)
        self.is_open = True
        self.held.pop().continue_()
