package cluster

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"kproxy/integration/child"
)

//go:embed pom.xml
var kafkaPOM []byte

// resolveJars gives the directory that holds the jars of a Maven POM. Maven fills it once for each version of that file.
func resolveJars(ctx context.Context, pom []byte) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "kproxy")
	sum := sha256.Sum256(pom)
	jars := filepath.Join(cache, fmt.Sprintf("kafka-%x", sum[:8]))
	if _, err := os.Stat(jars); err == nil {
		return jars, nil
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return "", ErrNoRuntime
	}

	// The directory appears by a rename, so no run ever sees half of it.
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(cache, "resolving-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return "", err
	}
	mvn := exec.Command("mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars")
	mvn.Dir = work
	if _, err := child.Output(ctx, mvn); err != nil {
		return "", fmt.Errorf("fetch Kafka's jars: %w", err)
	}
	if err := os.Rename(filepath.Join(work, "jars"), jars); err != nil {
		// Losing the race to another run is as good as winning it.
		if _, missing := os.Stat(jars); missing != nil {
			return "", err
		}
	}
	return jars, nil
}

// ClientJars gives the directory that holds one version of Kafka's Java client, and its dependencies.
func ClientJars(ctx context.Context, version string) (string, error) {
	return resolveJars(ctx, fmt.Appendf(nil, `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>kproxy</groupId><artifactId>client-for-tests</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>%s</version></dependency>
  </dependencies>
  <build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId><version>3.6.1</version></plugin></plugins></build>
</project>`, version))
}
