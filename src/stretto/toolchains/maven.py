"""Maven and its wrapper."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from stretto.toolchains.box import Box, write_within
from stretto.toolchains.hooks import Hooks, Launch
from stretto.toolchains.java import LOOPBACK, selected_tests, users_options
from stretto.toolchains.settings import SECRET_NAME, Env, Settings, nothing, read, user_home
from stretto.toolchains.subjects import ALL_SKIPPED, NONE_FOUND, Ran, Site, Tree
from stretto.toolchains.toolchain import Toolchain
from stretto.toolchains.urls import hosts_in_lines, hosts_of, without_logins

MAX_SELECTION = 30_000  # characters; with more, all tests run
_USERS_REPOSITORY = "stretto-users-repository"


class Maven(Toolchain):
    manifests = ("pom.xml",)

    installed_by = ("MAVEN_HOME", "M2_HOME")
    variables = r"MAVEN_HOME|M2_HOME|MVNW_REPOURL"
    credential_variables = r"(MVNW|MAVEN|OSSRH|SONATYPE)_(\w+_)?(USERNAME|PASSWORD|TOKEN|PASSPHRASE)"
    registries = ("repo.maven.apache.org", "repo1.maven.org")
    host_files = r"pom\.xml|\.mvn/(wrapper/maven-wrapper\.properties|[\w-]*settings\.xml)"

    runner_files = "mvnw **/.mvn/*.config **/.mvn/extensions.xml"

    ran_none = {
        r"Tests are skipped\.|^(\[\w+\] )?Tests run: ([1-9]\d*), Failures: 0, Errors: 0, Skipped: \2$": ALL_SKIPPED,
        r"^(\[\w+\] )?(No tests to run\.|Tests run: 0, Failures: 0, Errors: 0, Skipped: 0$)": NONE_FOUND,
    }

    def is_project(self, folder: Path) -> bool:
        """A module is built from the top of its project."""
        return (folder / "pom.xml").exists() and not (folder.parent / "pom.xml").exists()

    def usual_check(self, tree: Tree) -> tuple[str, str] | None:
        return (f"{tree.wrapper_or('mvnw', 'mvn')} -B test", "pom.xml") if "pom.xml" in tree.files else None

    def download(self, site: Site) -> str | None:
        """Surefire fetches its runner only once it has found a class of tests, so it is asked for no method of any."""
        if not (site.cwd / "pom.xml").is_file():
            return None
        maven = "sh mvnw" if (site.cwd / "mvnw").is_file() else "mvn"
        no_test = "'-Dtest=*#none' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
        return f"{maven} -B -q --fail-never test {no_test}"

    def settings(self, env: Env) -> list[Settings]:
        folder = user_home(env) / ".m2"
        files = [
            Settings(folder / "settings.xml", ".m2/settings.xml", _without_credentials, _repository_hosts),
            Settings(folder / "settings-security.xml", ".m2/settings-security.xml", nothing),
            Settings(folder / "toolchains.xml", ".m2/toolchains.xml", _without_credentials, _repository_hosts),
        ]
        if program := shutil.which("mvn", path=env.get("PATH")):
            shared = (Path(program).resolve().parent.parent / "conf/settings.xml").resolve()
            # As it is shipped, it has passwords in its comments only.
            if "<password>" in re.sub(r"(?s)<!--.*?-->", "", read(shared)):
                files.append(Settings(shared, ".m2/global-settings.xml", _without_credentials, _repository_hosts))
        return files

    def configured_hosts(self, env: Env) -> set[str]:
        program = shutil.which("mvn", path=env.get("PATH"))
        return (
            _repository_hosts(read(Path(program).resolve().parent.parent / "conf/settings.xml")) if program else set()
        )

    def furnish(self, env: Env, box: Box) -> dict[str, str]:
        settings = _parse(read(box.home / ".m2/settings.xml"))
        for replaced in (*settings.findall("localRepository"), *settings.findall("proxies")):
            settings.remove(replaced)
        if box.proxy:
            _add_proxy(settings, box.proxy)
        if (repository := local_repository(env)).is_dir():
            _add_users_repository(settings, repository)
        write_within(box.home, ".m2/settings.xml", ElementTree.tostring(settings, encoding="unicode"))
        # An option, since a command may name other settings, and since Gradle takes `mavenLocal` from these.
        box.keep(".m2/cache", "maven")
        cache = box.home / ".m2/cache" if " " in str(box.cache) else box.cache / "maven"  # Maven splits at spaces
        options = f"-Dmaven.repo.local={cache} -Daether.connector.http.useSystemProperties=true"
        variables = {
            "MAVEN_OPTS": f"{users_options(env, 'MAVEN_OPTS', box)} {options}".strip(),
            "MAVEN_USER_HOME": str(box.cache / "maven-wrapper"),
        }
        if (box.home / ".m2/global-settings.xml").exists():
            variables["MAVEN_ARGS"] = f"{env.get('MAVEN_ARGS', '')} -gs {box.home / '.m2/global-settings.xml'}"
        return variables

    def hosts_in(self, name: str, text: str) -> set[str]:
        return _repository_hosts(text) if name.endswith(".xml") else hosts_in_lines(text)

    def local_dependencies(self, env: Env, folder: Path) -> list[Path]:
        if not (pom := read(folder / "pom.xml")):
            return []
        named = re.findall(r"<(?:systemPath>|url>file:(?://)?)(/[^<]+)<", pom)
        return [local_repository(env), *map(Path, named)]

    def hooks(self, launch: Launch) -> Hooks:
        """Through `MAVEN_OPTS`, since `MAVEN_ARGS` came only with Maven 3.9."""
        if not launch.keep_going:
            return Hooks()
        options = "-Dmaven.test.failure.ignore=true "
        methods: dict[str, list[str]] = {}
        for group, method in selected_tests(launch):
            methods.setdefault(group, []).append(method)
        tests = ",".join(f"{group}#{'+'.join(names)}" if all(names) else group for group, names in methods.items())
        if tests and "*" not in methods and len(tests) <= MAX_SELECTION:
            options += f"-Dtest={tests} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false "
        return Hooks(prefixes={"MAVEN_OPTS": options})

    def selects_through(self, command: str, report: Path) -> bool:
        return report.parent.name == "surefire-reports"

    def ran_tests(self, ran: Ran) -> bool:
        counts = re.findall(r"Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: (\d+)", ran.output)
        return any(int(total) > int(skipped) for total, skipped in counts)

    def ran_nothing(self, ran: Ran) -> str | None:
        # With `-q` Maven says nothing, but tests that ran would have left a report.
        if re.search(r"\bmvnw?\s([^;&|]*\s)?test(\s|$)", ran.command):
            return super().ran_nothing(ran) or "Maven reported no test"
        return super().ran_nothing(ran)


def local_repository(env: Env) -> Path:
    """The user's own, which holds what they have built with `mvn install`."""
    home = user_home(env)
    chosen = _parse(read(home / ".m2/settings.xml")).findtext("localRepository", "").strip()
    return home / (re.sub(r"\$\{(user\.home|env\.HOME)\}/", "", chosen) or ".m2/repository")


def _parse(text: str) -> Element:
    """Without namespaces, which Maven does not need. Empty if it is malformed."""
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError:
        return Element("settings")
    root.attrib.clear()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _without_credentials(text: str) -> str:
    root = _parse(text)
    for parent in list(root.iter()):
        for child in list(parent):
            if child.tag in ("servers", "proxies") or SECRET_NAME.search(child.tag):
                parent.remove(child)
    return without_logins(ElementTree.tostring(root, encoding="unicode"))


def _repository_hosts(text: str) -> set[str]:
    root = _parse(text)
    properties = {f"${{{each.tag}}}": each.text or "" for each in root.iterfind(".//properties/*")}
    hosts = set()
    for kind in ("mirrors", "repositories", "pluginRepositories"):
        for source in root.iterfind(f".//{kind}/*"):
            if source.findtext("blocked") != "true":
                url = re.sub(r"\$\{[^}]*\}", lambda name: properties.get(name[0], ""), source.findtext("url", ""))
                hosts |= hosts_of(url)
    return hosts


def _add(parent: Element, tag: str, **children: str) -> Element:
    element = SubElement(parent, tag)
    for name, text in children.items():
        SubElement(element, name).text = text
    return element


def _section(settings: Element, tag: str) -> Element:
    found = settings.find(tag)
    return _add(settings, tag) if found is None else found


def _add_proxy(settings: Element, url: str) -> None:
    proxy = urlsplit(url)
    fields = {"host": proxy.hostname or "", "port": str(proxy.port), "nonProxyHosts": LOOPBACK}
    if proxy.username:
        fields |= {"username": unquote(proxy.username), "password": unquote(proxy.password or "")}
    for protocol in ("http", "https"):
        _add(_section(settings, "proxies"), "proxy", id=f"stretto-{protocol}", protocol=protocol, **fields)


def _add_users_repository(settings: Element, folder: Path) -> None:
    """Maven copies from it as from a remote one. It is its own mirror, or a mirror of `*` would stand in for it."""
    url = folder.as_uri()
    _add(_section(settings, "mirrors"), "mirror", id=_USERS_REPOSITORY, mirrorOf=_USERS_REPOSITORY, url=url)
    profile = _add(_section(settings, "profiles"), "profile", id=_USERS_REPOSITORY)
    # Named in `activeProfiles`, it would turn off the user's profiles that are active by default.
    _add(profile, "activation", activeByDefault="true")
    for group, kind in (("repositories", "repository"), ("pluginRepositories", "pluginRepository")):
        repository = _add(_add(profile, group), kind, id=_USERS_REPOSITORY, url=url)
        _add(repository, "releases", checksumPolicy="ignore")
        _add(repository, "snapshots", checksumPolicy="ignore", updatePolicy="always")
