package agent_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/agent/internal/sandbox"
	"github.com/ebb-scheduler/ebb/services/agent/internal/supervisor"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

// sandboxedNode hides data, which has the agent's directory and a token, and the file keys/key.
func sandboxedNode(t *testing.T, method sandbox.Method) *node {
	n := newNode(t)
	for _, dir := range []string{"data", "keys", "project"} {
		check(os.Mkdir(n.path(dir), 0o700))
	}
	for _, file := range []string{"data/token", "keys/key"} {
		check(os.WriteFile(n.path(file), []byte("secret"), 0o600))
	}
	check(os.Symlink("data", n.path("link")))
	n.options.HiddenPaths = []string{n.path("data"), n.path("keys/key")}
	trial := sandbox.Sandbox{Method: method, Hidden: sandbox.Resolve(n.options.HiddenPaths)}
	roottest.Supported(t, method == sandbox.None || supervisor.TrySandbox(trial) == nil, "use a "+string(method))
	n.prepare = func(a *agent.Agent) { a.UseSandbox(method) }
	return n.start()
}

func TestEachSandboxHidesFilesAndLeavesTheRest(t *testing.T) {
	t.Parallel()
	for _, method := range sandbox.Methods() {
		t.Run(string(method), func(t *testing.T) {
			n := sandboxedNode(t, method)
			got := n.run(n.order(1, `exec 2>/dev/null
				for try in 'cat data/token' 'cat link/token' 'cat keys/key' 'truncate -s0 data/token' 'touch data/new' \
					'rm data/token' 'rm keys/key' 'ln data/token project/token' 'mv data moved' 'mv keys moved' 'mv $PWD $PWD.moved' \
					'umount data' 'cat /proc/$PPID/root$PWD/data/token' 'cat /proc/$PPID/cwd/order.json' 'cat /proc/$PPID/environ'
				do eval "$try" > /dev/null && echo "$try"; done
				mkdir project/a project/b && echo fine > project/a/file && ln project/a/file project/b && cat project/b/file
				touch "$EBB_CHECKPOINT_FILE" || echo no scratch`))
			if got != "fine" || n.read("data/token") != "secret" || n.read("keys/key") != "secret" {
				t.Errorf("the job wrote:\n%s\nand ended as %v", got, n.report.GetWorkers())
			}
			// A hard link works only within one mount, as renaming does.
			beside := n.run(n.order(2, `exec 2>/dev/null; echo fine > new && ln new keys/new && cat keys/new`))
			if method.UsesMounts() && beside != "fine" {
				t.Errorf("beside the hidden files, the job wrote %q", beside)
			}

			for i, path := range []string{"data/token", "keys/key", "/proc/self/cwd/link/token"} {
				order := n.order(uint64(3+i), "echo spoiled")
				order.Output = path
				n.run(order)
				if detail := n.worker(order).GetDetail(); !strings.Contains(detail, "its output file") {
					t.Errorf("with the output file %s it ended as %v", path, n.worker(order))
				}
			}
			inside := n.order(9, "cat token")
			inside.WorkingDir = n.path("link")
			if got := n.run(inside); got != "" || !strings.Contains(n.worker(inside).GetDetail(), "Ebb's own files") {
				t.Errorf("in a hidden directory it wrote %q, and ended as %v", got, n.worker(inside))
			}
		})
	}
}

func TestWithoutASandboxOnlyTheAdminsJobsRun(t *testing.T) {
	n := sandboxedNode(t, sandbox.None)
	member, admin := n.order(1, "echo ran"), n.order(2, "echo ran")
	admin.User = "admin"
	if got := n.run(member); got != "" || !strings.Contains(n.worker(member).GetDetail(), "run ebb agent as root") {
		t.Errorf("a member's job wrote %q, and ended as %v", got, n.worker(member))
	}
	if got := n.run(admin); got != "ran" {
		t.Errorf("the admin's job wrote %q, and ended as %v", got, n.worker(admin))
	}
}

func TestAJobWithNoWorkingDirectoryAndNoHomeKeepsItsResults(t *testing.T) {
	dir := roottest.Dir(t)
	n := newNode(t)
	n.options.Dir, n.options.Users = dir+"/agent", &agent.Users{
		Default: "nobody", Path: agent.DefaultPath, ScratchDir: dir,
	}
	productive, idle := n.order(1, `echo 42 > result; touch "$EBB_SCRATCH/waste"`), n.order(2, "true")
	productive.WorkingDir, idle.WorkingDir = "", ""
	words := strings.Fields(n.start().run(productive))
	if got := n.run(idle); got != "" || n.worker(idle).GetStartTime() == nil {
		t.Errorf("a job that leaves nothing wrote %q, and ended as %v", got, n.worker(idle))
	}
	n.until("both are forgotten", func() bool { return len(must(os.ReadDir(dir+"/agent/workers"))) == 0 })

	named := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, dir) })
	if named < 0 {
		t.Fatalf("its output names no directory: %q", words)
	}
	if result, err := os.ReadFile(words[named] + "/result"); string(result) != "42\n" {
		t.Errorf("its result is %q: %v", result, err)
	}
	if left := must(filepath.Glob(dir + "/ebb-*/*")); !slices.Equal(left, words[named:named+1]) {
		t.Errorf("these are left: %v", left)
	}
}
