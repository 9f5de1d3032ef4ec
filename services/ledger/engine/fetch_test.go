package engine

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADownloadThatFailsOrDiffersLeavesNoLibrary(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'npm error no network' >&2; exit 1": "npm error no network",
		"echo tampered > lib.tgz; echo lib.tgz":   "expected sha512-pinned",
	} {
		tools, cache := t.TempDir(), t.TempDir()
		if err := os.WriteFile(filepath.Join(tools, "npm"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", tools)
		err := build{"lib", "sha512-pinned"}.fetch(t.Context(), cache, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), want) || exists(filepath.Join(cache, libraryName)) {
			t.Errorf("got %v, want %q and no library", err, want)
		}
	}
}
