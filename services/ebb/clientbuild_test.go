package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func goWithoutServers(t *testing.T, verb string, args ...string) string {
	command := exec.CommandContext(t.Context(), "go", append([]string{verb, "-tags", "client"}, args...)...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", verb, err, output)
	}
	return string(output)
}

func TestTheClientOnlyBuild(t *testing.T) {
	c := newCluster(t).start()
	program := c.path("client/ebb")
	goWithoutServers(t, "build", "-o", program, ".")
	run := func(name string, args ...string) string {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Env, command.Dir = c.env, c.home
		output, _ := command.CombinedOutput() // a failure shows in the output
		return string(output)
	}

	servers := regexp.MustCompile(`(?im)nats-server|clickhouse|k8s\.io|nvml|services/(gateway|placement|agent|simulator)$`)
	if found := servers.FindAllString(goWithoutServers(t, "list", "-deps", "."), -1); found != nil {
		t.Errorf("it depends on %v", found)
	}
	if output := run(program, "run", "--", "echo", "from a login node"); !strings.Contains(output, "from a login node\n") {
		t.Errorf("ebb run printed %q", output)
	}
	run(program, "slurm", "install", c.path("slurm"))
	if output := run(c.path("slurm/sbatch"), "--wrap", "true"); !strings.Contains(output, "Submitted batch job 2") {
		t.Errorf("sbatch printed %q", output)
	}
	if output := run(program, "apply", "-f", c.write("bad.yaml", "budgets: 7\n")); !strings.Contains(output, "line 1") {
		t.Errorf("ebb apply printed %q, want the line of the mistake", output)
	}
	commands := regexp.MustCompile(`(?m)^  ([a-z-]+)  `).FindAllStringSubmatch(c.ebb("--help"), -1)
	for _, command := range commands {
		name := command[1]
		if output := run(program, name, "--help"); name != "help" && strings.TrimSpace(output) != c.ebb(name, "--help") &&
			!strings.Contains(output, "use the full ebb program") {
			t.Errorf("ebb %s is neither as in the full program nor said to be left out: %s", name, output)
		}
	}
	if len(commands) < 40 {
		t.Errorf("only %d commands were compared", len(commands))
	}
}
