"""Java and Kotlin, with Maven or Gradle. Their runners are rows of `portable.runner_table`."""

from __future__ import annotations

from remote_spike.ecosystems.base import Ecosystem, Runtime, tested_by
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.proposal import Checkout, Proposal
from remote_spike.portable.names import Names


def _propose(checkout: Checkout) -> Proposal:
    """Both tools fetch what the tests need as they run them, so there is nothing to set up."""
    if not checkout.starts("mvn", "mvnw", "gradle", "gradlew", "java"):
        return Proposal()
    tools = [checkout.tool("javac --version", "openjdk", 1)]
    if checkout.starts("mvn"):  # its minor version chooses those of the plug-ins
        tools.append(checkout.tool("mvn --version", "maven", 2))
    if checkout.starts("gradle"):
        tools.append(checkout.tool("gradle --version", "gradle", 1))
    return Proposal(tools=tools)


JVM = Ecosystem(
    "jvm",
    names=Names(
        source=("java", "kt", "groovy"),
        tests=(r".*[a-z](?:Tests?|IT|Spec)\.(?:java|kt|groovy)", r"Test[A-Z].*\.java"),
        configuration=(
            *(r"pom\.xml", r"\.mvn/.*", "mvnw", "gradlew", r"(?:build|settings)\.gradle(?:\.kts)?"),
            *(r"gradle(?:-wrapper)?\.(?:properties|jar)", r"junit-platform\.properties", r"testng\.xml"),
        ),
        lockfiles=("gradle.lockfile", "libs.versions.toml"),
        tool_folders=(".gradle", ".kotlin"),
        litter=(
            r"(?:^|/)(?:target|build)/(?:(?:test-)?classes|(?:sure|fail)\w+-reports|test-results|reports|tmp|maven-\w+)/",
        ),
    ),
    titles={"Kotlin": "kt"},
    builds={"pom.xml": "mvn package", "build.gradle": "gradle build", "build.gradle.kts": "gradle build"},
    compiled=("java", "kt"),
    runtime=Runtime(
        conda=(
            Package("openjdk", ("java", "javac"), "javac --version"),
            Package("maven", ("mvn",)),
            Package("gradle"),
        ),
        roots=("JAVA_HOME",),
        under_home=(
            ".sdkman/candidates",
            ".m2/repository",
            "Library/Java/JavaVirtualMachines",
            "Library/Android/sdk",
        ),
    ),
    own_tests=tested_by(
        2,
        {
            "mvnw": "./mvnw test",
            r"pom\.xml": "mvn test",
            "gradlew": "./gradlew test",
            r"build\.gradle(?:\.kts)?": "gradle test",
        },
    ),
    tools="mvnw?|gradlew?|javac?",
    propose=_propose,
)
