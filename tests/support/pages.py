"""Finding one's way in the pages, inside Airflow's own."""

ENTRY = "/plugin/knowledge-graphs"


def visit(page, place=""):
    """The pages' frame, opened as by a link that someone has shared."""
    page.goto("about:blank")
    page.goto(f"{ENTRY}#/{place}")
    return page.frame_locator("iframe")


def second_tab(page, place):
    other = page.context.new_page()
    return other, visit(other, place)


def card(pages, title):
    return pages.get_by_role("region", name=title)


def button(within, name):
    return within.get_by_role("button", name=name)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def field(within, label):
    return within.get_by_label(label, exact=True)


def file(name, content):
    content = content.encode() if isinstance(content, str) else content
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}
