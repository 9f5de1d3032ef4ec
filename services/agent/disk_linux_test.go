package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

func TestAFullDiskLosesNoLeaseNoStopAndNoExit(t *testing.T) {
	disk := roottest.Dir(t)
	n := newNode(t)
	roottest.Supported(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=4m,mode=755") == nil, "mount a tmpfs")
	t.Cleanup(func() { check(unix.Unmount(disk, unix.MNT_DETACH)) })
	n.options.Dir = filepath.Join(disk, "agent")
	n.options.Users = &agent.Users{Default: "root", AllowRoot: true, Path: agent.DefaultPath, ScratchDir: disk}
	n.start()
	finisher := n.order(1, "echo > ready1; await finish; echo lost words; exit 3")
	stopped := n.order(2, `trap 'grep -q deadline "$EBB_NOTICE_FILE" && exit 4' TERM; echo > ready2; await never`)
	n.until("both run", func() bool { return n.wrote("ready1")() && n.wrote("ready2")() }, finisher, stopped)

	if os.WriteFile(disk+"/filler", make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	n.stop()
	n.start()
	filled := time.Now()
	n.until("the lease has had to be renewed", func() bool { return time.Since(filled) > 2*shortLease }, finisher,
		stopped)
	if !strings.Contains(n.report.GetTrouble(), "no space left") || n.status(finisher).IsFrozen() {
		t.Errorf("with a full disk the node reports %v", n.report)
	}
	check(os.WriteFile(n.path("finish"), nil, 0o600))
	stopped.Stop, stopped.Notice = true, durationpb.New(time.Minute)
	late := n.order(3, "true")
	n.until("all have ended", func() bool { return n.ended(finisher)() && n.ended(stopped)() && n.ended(late)() },
		finisher, stopped, late)
	if n.worker(finisher).GetExitCode() != 3 || n.worker(stopped).GetExitCode() != 4 ||
		n.worker(late).GetExit() != ebbv1.Exit_EXIT_NEVER_STARTED {
		t.Errorf("they ended as %v", n.report.GetWorkers())
	}

	check(os.Remove(disk + "/filler"))
	n.until("the node takes work again", func() bool { return n.report.GetTrouble() == "" })
}

func TestADamagedFileCostsNoWorker(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(path string) error{
		"flipped": func(path string) error {
			data := must(os.ReadFile(path))
			data[len(strings.TrimSpace(string(data)))/2] ^= 1
			return os.WriteFile(path, data, 0o600)
		},
		"truncated": func(path string) error { return os.Truncate(path, 30) },
		"deleted":   os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t).start()
			ended, running := n.order(1, "echo 1 >> ran; await first; exit 3"),
				n.order(2, "echo 2 >> ran; await second; exit 4")
			ended.Requeue = false
			n.until("both run", func() bool { return len(n.read("ran")) == 4 }, ended, running)
			id := n.report.GetInventory().GetAgentId()
			n.stop()
			check(os.WriteFile(n.path("first"), nil, 0o600))
			eventually(t, "one has ended unheard", func() bool { return !n.workerDir(ended).Supervised() })

			for _, pattern := range []string{"*.json", "workers/*/*.json"} {
				for _, path := range must(filepath.Glob(filepath.Join(n.options.Dir, pattern))) {
					check(damage(path))
				}
			}
			check(os.WriteFile(n.path("second"), nil, 0o600))
			n.start().until("both have ended", func() bool { return n.ended(ended)() && n.ended(running)() }, ended,
				running)
			if n.worker(ended).GetExitCode() != 3 || n.worker(running).GetExitCode() != 4 ||
				len(n.read("ran")) != 4 || n.report.GetInventory().GetAgentId() != id {
				t.Errorf("these ran: %q; the agent was %s, and reports %v", n.read("ran"), id, n.report)
			}
		})
	}
}

func TestAnAgentWhoseIdentityIsBeyondRepairSaysWhatToDo(t *testing.T) {
	n := newNode(t).start()
	n.stop()
	file := n.path("data/agent/identity.json")
	check(os.Truncate(file, 30))
	check(os.Truncate(file+".copy", 30))
	if _, err := agent.Open(n.options); err == nil || !strings.Contains(err.Error(), file+" is damaged; delete it") {
		t.Errorf("it opened with %v", err)
	}
}
