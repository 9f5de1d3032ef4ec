package environment_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type oneJob work.EnvironmentKey

func (oneJob) Sync(context.Context) error           { return nil }
func (j oneJob) Needs(key work.EnvironmentKey) bool { return key == work.EnvironmentKey(j) }

func onDisk(dir, text string) (found bool) {
	must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // directories have none
		found = found || bytes.Contains(content, []byte(text))
		return nil
	}))
	return found
}

func TestASweepErasesWhatNoJobNeeds(t *testing.T) {
	ctx, dir, now := t.Context(), t.TempDir(), time.Now()
	server := must(localnats.Start(dir, natstest.Logger(t)))
	defer server.Stop()
	store := must(environment.Open(ctx, server.Conn, 1))
	wanted := environment.Variables{"KEY": "of a job that waits\n\"é"}
	needed := must(store.Put(ctx, now.Add(-time.Hour), wanted))
	ended := must(store.Put(ctx, now.Add(-time.Hour), environment.Variables{"KEY": "of a job that has ended"}))
	listed := must(store.Keys(ctx))
	young := must(store.Put(ctx, now, wanted))
	if !onDisk(dir, "of a job that has ended") {
		t.Fatal("the test looks in the wrong place")
	}

	must(0, store.Sweep(ctx, listed, oneJob(needed)))
	if _, err := store.Get(ctx, ended); !errors.Is(err, environment.ErrGone) || onDisk(dir, "of a job that has ended") {
		t.Errorf("the values of a job that has ended are still kept: %v", err)
	}
	for _, key := range []work.EnvironmentKey{needed, young} {
		if got := must(store.Get(ctx, key)); !maps.Equal(got, wanted) {
			t.Errorf("%s has %q", key, got)
		}
	}
}

func TestARefusalQuotesNoValue(t *testing.T) {
	for want, variables := range map[string]environment.Variables{
		"an invalid variable name": {"hunter2!": "hunter2"},
		"Ebb sets itself":          {"CUDA_VISIBLE_DEVICES": "hunter2"},
		"has EBB_RANK":             {"EBB_RANK": "hunter2"},
		"zero byte":                {"KEY": "hunter2\x00"},
		"in a file":                {"KEY": strings.Repeat("hunter2", 20_000)},
	} {
		if err := variables.Check(); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAShellWithManyModulesFitsAndWhatLinuxRefusesDoesNot(t *testing.T) {
	shell := environment.Variables{"BASH_FUNC_module%%": "() { :; }", "BASH_FUNC_ml()": "() { :; }"}
	for i := range 1000 {
		shell[fmt.Sprint("EBROOT", i)] = strings.Repeat("x", 300)
	}
	if err := shell.Check(); err != nil {
		t.Error(err)
	}
	for want, variables := range map[string]environment.Variables{
		"Linux allows": {"PATH": strings.Repeat("x", 128<<10)}, "an invalid variable name": {"module%%": ""},
	} {
		if err := variables.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
