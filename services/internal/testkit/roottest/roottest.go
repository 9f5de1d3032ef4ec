// Package roottest helps tests that need root or a particular kernel feature.
package roottest

import (
	"os"
	"testing"
)

// Need skips a test that lacks root or a program, or fails it where CI is set, so that no promise goes unchecked there.
func Need(t testing.TB, met bool, what string) {
	t.Helper()
	if !met && os.Getenv("CI") != "" {
		t.Fatal("this test needs " + what)
	} else if !met {
		t.Skip("this test needs " + what)
	}
}

// Supported skips a test of something that this kernel does not offer. No script can install that, so it does so in CI
// too.
func Supported(t *testing.T, can bool, what string) {
	t.Helper()
	if !can {
		t.Skip("this machine cannot " + what)
	}
}

// Dir needs root, and returns a temporary directory that every user can enter.
func Dir(t *testing.T) string {
	t.Helper()
	Need(t, os.Geteuid() == 0, "root")
	dir, err := os.MkdirTemp("/tmp", "ebb-test-") //nolint:usetesting // t.TempDir is inside a private one
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil { //nolint:gosec // as promised
		t.Fatal(err)
	}
	return dir
}
