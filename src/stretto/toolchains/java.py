"""What Maven and Gradle share: the Java runtime, which takes neither its home nor its proxy from the environment."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stretto.toolchains.box import Box
from stretto.toolchains.hooks import Launch
from stretto.toolchains.settings import SECRET_NAME, Env
from stretto.toolchains.toolchain import Toolchain

LOOPBACK = "localhost|127.*|[::1]"


class Java(Toolchain):
    installed_in = (".sdkman/candidates", ".jdks", ".jenv", ".jabba/jdk", "Library/Java/JavaVirtualMachines")
    installed_by = ("JAVA_HOME", "JDK_HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT")
    variables = r"JAVA_HOME|ANDROID_(HOME|SDK_ROOT)"

    code_suffixes = (".java", ".kt", ".groovy", ".scala")
    test_files = "**/src/testFixtures/ **/src/*Test/"
    build_failure = (
        r"(?:\[ERROR\] |e: (?:file://)?)?(\S*src/test/\S+\.(?:java|kt)):(?:\[\d+,\d+\]|\d+: error:|\d+:\d+ )"
    )
    missing_code = (
        r"java\.lang\.(NoSuchMethod|NoSuchField|NoClassDefFound|ClassNotFound)(Error|Exception)"
        r"|^\[ERROR\] COMPILATION ERROR|^> Compilation (failed|error)"
    )
    wrong_value = r"\b(AssertionFailedError|ComparisonFailure)\b"
    cut_short = r"\bBUILD FAIL(URE|ED)\b"
    noise = r"Picked up JAVA_TOOL_OPTIONS: .*"

    def installations(self, env: Env) -> list[Path]:
        options = " ".join(env.get(name, "") for name in ("JAVA_TOOL_OPTIONS", "MAVEN_OPTS", "GRADLE_OPTS"))
        return [Path(path) for path in re.findall(r"-Djavax\.net\.ssl\.trustStore=(/\S+)", options)]

    def furnish(self, env: Env, box: Box) -> dict[str, str]:
        properties = {"user.home": str(box.home), "java.io.tmpdir": str(box.temp), **proxy_properties(box)}
        ours = " ".join(f'"-D{name}={value}"' for name, value in properties.items())
        return {"JAVA_TOOL_OPTIONS": f"{users_options(env, 'JAVA_TOOL_OPTIONS', box)} {ours}".strip()}


def proxy_properties(box: Box) -> dict[str, str]:
    if not box.proxy:
        return {}
    proxy = urlsplit(box.proxy)
    properties = {"http.nonProxyHosts": LOOPBACK}
    for scheme in ("http", "https"):
        properties[f"{scheme}.proxyHost"] = proxy.hostname or ""
        properties[f"{scheme}.proxyPort"] = str(proxy.port)
        if proxy.username:
            properties[f"{scheme}.proxyUser"] = unquote(proxy.username)
            properties[f"{scheme}.proxyPassword"] = unquote(proxy.password or "")
            properties["jdk.http.auth.tunneling.disabledSchemes"] = ""
    return properties


def users_options(env: Env, variable: str, box: Box) -> str:
    """The user's options for Java, less their own proxy and, outside the set-up, their passwords."""
    kept = []
    for option in re.findall(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""", env.get(variable, "")):
        name = option.partition("=")[0]
        secret = SECRET_NAME.search(name) and "trustStore" not in name
        if "proxy" not in name.lower() and (box.set_up or not secret):
            kept.append(option)
    return " ".join(kept)


def selected_tests(launch: Launch) -> list[tuple[str, str]]:
    """Each class, as a pattern with its package, and its method. An empty method stands for all."""
    selected = [(f"{file.stem}*", "") for file in launch.files if file.suffix in Java.code_suffixes]
    for name in launch.tests:
        group, _, case = name.partition("::")
        if group.endswith(Java.code_suffixes):  # a file that did not compile
            selected.append((f"{Path(group).stem}*", ""))
        elif re.fullmatch(r"[\w.]+", group):
            # Anything else is a title, from which the method cannot be told.
            method = re.fullmatch(r"(\w+)(\(.*\))?(\[.*\])?", case)
            selected.append((group, f"{method[1]}{'*' if method[3] else ''}" if method else ""))
        elif outer := re.match(r"[\w.]+(?=\$)", group):
            selected.append((f"{outer[0]}*", ""))
        else:
            selected.append(("*", ""))
    return list(dict.fromkeys(selected))
