//go:build !race

package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	damageSeed = flag.Uint64("damage-seed", 1, "the seed of TestAnyDamageIsServedWholeOrRefused")
	damageWays = flag.Int("damage-ways", 200, "how many ways it tries")
)

// Each way damages one file of a data directory that was stopped or killed. It starts ebb up 200 times,
// which is why it is not run under the race detector.
func TestAnyDamageIsServedWholeOrRefused(t *testing.T) {
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			original, a := busyCluster(t, signal)
			paths := slices.Sorted(maps.Keys(files(original.path("data"))))
			for way := range *damageWays / 2 {
				t.Run(fmt.Sprint(way), func(t *testing.T) {
					c := newCluster(t)
					if said, err := exec.CommandContext(t.Context(), "cp", "-a", original.path("data"), c.home).CombinedOutput(); err != nil {
						t.Fatalf("cp: %v: %s", err, said)
					}
					random := rand.New(rand.NewPCG(*damageSeed, uint64(2*way+i)))
					t.Log(damageAFile(random, c.path("data"), paths))
					c.servesOrRefuses(a, way%4 == 0)
				})
			}
		})
	}
}

// damageAFile chooses a part of the directory first, since most files are the ledger's.
func damageAFile(random *rand.Rand, dir string, paths []string) string {
	parts := []*regexp.Regexp{
		regexp.MustCompile(`EBB_LOG/.*blk`), regexp.MustCompile(`EBB_LOG`), regexp.MustCompile(`^nats/.*blk`),
		regexp.MustCompile(`^nats/`), regexp.MustCompile(`^clickhouse/`), regexp.MustCompile(`^(agent/|[^/]*$)`),
	}
	part := parts[random.IntN(len(parts))]
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !part.MatchString(path) })
	name := paths[random.IntN(len(paths))]
	path := filepath.Join(dir, name)
	size := int(must(os.Stat(path)).Size())
	switch at, how := random.IntN(max(1, size)), random.IntN(3); {
	case how == 0 && size > 0:
		flip(path, func([]byte) int { return at })
		return fmt.Sprintf("changed byte %d of %s", at, name)
	case how == 1 && size > 0:
		must(0, os.Truncate(path, int64(at)))
		return fmt.Sprintf("cut %s from %d bytes to %d", name, size, at)
	}
	must(0, os.Remove(path))
	return "deleted " + name
}

func (c *cluster) servesOrRefuses(a acknowledged, repair bool) {
	before := files(c.path("data/nats"))
	began := time.Now()
	c.up = c.spawn("up", "--data-dir", c.path("data"), "--listen", "127.0.0.1:0", "--fake-gpus", "4")
	ended := func() bool {
		select {
		case <-c.up.done:
			return true
		default:
			return false
		}
	}
	eventually(c.t, "ebb up serves or refuses", func() bool { return ended() || announcement.MatchString(c.up.said()) })
	if !ended() {
		c.t.Log("it serves")
		c.awaitReady()
		c.serves(a)
		return
	}

	c.t.Logf("it refuses after %s: %s", time.Since(began).Round(time.Millisecond), c.up.said())
	if c.up.ProcessState.ExitCode() != 1 || !maps.Equal(before, files(c.path("data/nats"))) {
		c.t.Fatalf("it ended with %v, or changed the damaged files", c.up.ProcessState)
	}
	if repair && strings.Contains(c.up.said(), "ebb repair") {
		c.repair()
		c.start().ebb("audit", "verify")
	}
}
