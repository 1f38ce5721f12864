"""HTML as text that a model or a person can read."""

from typing import NamedTuple


class Page(NamedTuple):
    """What an HTML document says."""

    title: str
    markdown: str


def read_html(html: str | bytes) -> Page:
    """The whole body, without scripts, styles and the data of embedded images."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    title = soup.title.get_text(strip=True) if soup.title else ""
    for element in soup.select("script, style, title"):
        element.extract()
    for image in soup.select('img[src^="data:"]'):
        image["src"] = "data:..."
    for link in soup.select('a[href^="javascript:" i]'):
        link.unwrap()
    try:
        markdown = MarkdownConverter(heading_style="atx").convert_soup(soup)
    except RecursionError:  # it is nested too deeply to convert
        markdown = soup.get_text("\n", strip=True)
    return Page(title, markdown.strip())
