package manual

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

// patience allows for a build on a busy machine.
const patience = 8 * time.Minute

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// A reader types a page's commands, in a directory that stands in for the checkout.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

func newReader(t *testing.T) *reader {
	r := &reader{t: t, dir: t.TempDir()}
	for _, name := range []string{"bin", "docs"} {
		must(0, os.Symlink(must(filepath.Abs(root+"/"+name)), r.dir+"/"+name))
	}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "EBB_") {
			r.env = append(r.env, variable)
		}
	}
	r.env = append(r.env, "XDG_DATA_HOME="+r.dir+"/data", "XDG_CONFIG_HOME="+r.dir+"/config", "GOENV="+goEnvFile(),
		"UP_FLAGS=--listen 127.0.0.1:0", engine.LibraryVariable+"="+must(engine.Library(t.Context(), slog.Default())))
	return r
}

func goEnvFile() string { return filepath.Join(must(os.UserConfigDir()), "go", "env") }

// follow starts the page's cluster, and types the rest into one shell. It returns what each said.
func (r *reader) follow(page string) (cluster, shell string) {
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(string(must(os.ReadFile(root+"/"+page))), -1) {
		for line := range strings.Lines(block[1]) {
			switch words := strings.Fields(line); {
			case strings.HasPrefix(line, "make test"): // which is what runs this
			case strings.HasPrefix(line, "make "):
				cluster = r.start(root, "make", words[1])
			case strings.HasPrefix(line, "go install "):
				script.WriteString("GOBIN=$PWD go -C " + must(filepath.Abs(root)) + line[len("go"):])
			default:
				script.WriteString(line)
			}
		}
	}
	return cluster, r.run(script.String())
}

func (r *reader) run(script string) string {
	command := exec.CommandContext(r.t.Context(), "bash", "-o", "pipefail", "-euxc", script)
	command.Dir, command.Env, command.WaitDelay = r.dir, r.env, 10*time.Second
	said, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%v:\n%s", err, said)
	}
	return string(said)
}

// start returns once a program's cluster is up, and leaves it running.
func (r *reader) start(dir, program string, args ...string) string {
	log := must(os.CreateTemp(r.dir, "log"))
	defer log.Close()
	command := exec.Command(program, args...) //nolint:noctx // it is stopped as a terminal would
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, r.env, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(0, command.Start())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // an interrupted make fails
		close(ended)
	}()
	r.t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGINT) // it may have failed
		<-ended
	})
	for late, ticks := time.After(patience), time.Tick(50*time.Millisecond); ; {
		said := string(must(os.ReadFile(log.Name())))
		if strings.Contains(said, "Ebb is up at") {
			return said
		}
		select {
		case <-ticks:
			continue
		case <-ended:
		case <-late:
		}
		r.t.Fatalf("%s %s did not come up:\n%s", program, args, must(os.ReadFile(log.Name())))
	}
}

var signInLink = regexp.MustCompile(`http://127\.0\.0\.1:\d+/console/\S+`)

func (r *reader) visit(text string) string {
	page, secret, _ := strings.Cut(signInLink.FindString(text), "#")
	signIn := must(http.NewRequestWithContext(r.t.Context(), http.MethodPost, page, strings.NewReader("link="+secret)))
	signIn.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	signedIn, err := http.DefaultClient.Do(signIn)
	if err != nil {
		r.t.Fatal(err)
	}
	defer signedIn.Body.Close()

	overview := must(http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+signIn.Host+"/console/", nil))
	overview.Header.Set("Ebb-Session", signedIn.Header.Get("Ebb-Session"))
	response, err := http.DefaultClient.Do(overview)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func expect(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%q is not in:\n%.5000s", pattern, text)
		}
	}
}

func TestTheReadmeLeadsToADemoAndAReport(t *testing.T) {
	r := newReader(t)
	cluster, shell := r.follow("README.md")
	expect(t, r.visit(cluster), "(?i)demo", "demo-h100-01")
	expect(t, shell+string(must(os.ReadFile(r.dir+"/ebb-sim/report.html"))), "Lost GPU-h", "slurm")

	// The made-up past and the live present are one sound log.
	expect(t, r.run("bin/ebb run --class hp --gpus 1 -- sleep 1; bin/ebb nodes; bin/ebb invoice; bin/ebb audit verify"),
		"This is a demo", "demo-h100-19 +drain", "1 GPU faulty", `(?m)^1 +\w+ +\d{4}-\d\d +\d`, "The log is sound")
}

var (
	codeBlock = regexp.MustCompile("(?s)(?:<!-- file: (\\S+) -->\n)?```(\\w*)\n(.*?)```")
	prompted  = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*\n)`)
)

// examples returns a script that writes a page's files, and runs the commands of its console blocks.
func examples(page string) string {
	var script strings.Builder
	for _, block := range codeBlock.FindAllStringSubmatch(read(page), -1) {
		if file := block[1]; file != "" {
			fmt.Fprintf(&script, "cat > %s <<'END_OF_FILE'\n%sEND_OF_FILE\n", file, block[3])
		} else if block[2] == "console" {
			for _, command := range prompted.FindAllStringSubmatch(block[3], -1) {
				script.WriteString(command[1])
			}
		}
	}
	return script.String()
}

// said has what some pages' commands must print, besides succeeding.
var said = map[string][]string{
	"docs/getting-started/one-machine.md": {`my GPU is \S`, "evicted", "The log is sound", "speech +30", signInLink.String()},
	"docs/getting-started/slurm-site.md":  {"Submitted batch job", `hello from \S`},
}

func TestExamplesWork(t *testing.T) {
	build := exec.CommandContext(t.Context(), "make", "-C", root, "build")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	for _, page := range pages() {
		if !strings.Contains(read(page), "<!-- tested -->") {
			if said[page] != nil {
				t.Errorf("%s is no longer tested", page)
			}
			continue
		}
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			r.env = append(r.env, "PATH="+r.dir+"/bin:"+os.Getenv("PATH"))
			r.start(r.dir, r.dir+"/bin/ebb", "up", "--listen=127.0.0.1:0", "--fake-gpus=8", "--container-runtime=none")
			t.Cleanup(r.endJobs)
			expect(t, r.run(examples(page)), said[page]...)
		})
	}
}

// endJobs keeps a page's jobs from outliving the test.
func (r *reader) endJobs() {
	command := exec.Command("bash", "-c", //nolint:noctx // the test's context has ended
		"ebb cancel --state queued,starting,running --yes --force; "+
			"for i in $(seq 100); do ebb jobs --state starting,running,stopping -o json | grep -q '\"id\"' || break; sleep 0.1; done")
	command.Dir, command.Env = r.dir, r.env
	_ = command.Run() // a page may have stopped its cluster
}
