package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v3"
)

var checkout = must(filepath.Abs("../.."))

// A container is a service of compose.yaml, as far as a process can stand in for it.
type container struct {
	Image, Hostname          string
	Entrypoint, Command      []string
	Environment              map[string]string
	Volumes, Networks, Ports []string
	Healthcheck              struct{ Test []string }
	Deploy                   struct{ Replicas int }
	DependsOn                map[string]struct{ Condition string } `yaml:"depends_on"`
}

func (c container) isEbb() bool { return strings.HasPrefix(c.Image, "ebb:") }

func readCompose() map[string]container {
	var file struct{ Services map[string]container }
	must(0, yaml.Unmarshal(must(os.ReadFile(filepath.Join(checkout, "compose.yaml"))), &file))
	return file.Services
}

// A stack runs compose.yaml without a container engine: an address becomes a port on loopback,
// and a volume a directory.
type stack struct {
	*cluster
	services map[string]container
	started  map[string][]*replica
	ports    map[string]string // by the replica's name and its own port
	lastPort int
}

type replica struct {
	container
	stack   *stack
	name    string
	process *daemon // nil for NATS
	healthy bool
}

func newStack(c *cluster) *stack {
	// A port stays unbound for seconds, so it is below those that the kernel gives to other tests.
	return &stack{
		cluster: c, services: readCompose(), started: map[string][]*replica{}, ports: map[string]string{},
		lastPort: 20000 + rand.N(7000),
	}
}

func (s *stack) loopback(host, port string) string {
	for key := host + ":" + port; ; s.lastPort++ {
		if address, found := s.ports[key]; found {
			return address
		}
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: s.lastPort}); err == nil {
			s.ports[key] = listener.Addr().String()
			must(0, listener.Close())
		}
	}
}

// start starts services, each once those that it depends on are as it asks.
func (s *stack) start(names ...string) {
	for _, name := range names {
		if s.started[name] != nil {
			continue
		}
		service := s.services[name]
		for needed := range service.DependsOn {
			s.start(needed)
		}
		for needed, as := range service.DependsOn {
			s.await(needed, as.Condition)
		}
		for i := range max(service.Deploy.Replicas, 1) {
			r := &replica{container: service, stack: s, name: name + strings.Repeat("+", i)}
			r.mount()
			r.start()
			s.started[name] = append(s.started[name], r)
		}
	}
}

func (s *stack) await(name, condition string) {
	for _, r := range s.started[name] {
		switch condition {
		case "service_healthy":
			r.awaitHealth()
		case "service_completed_successfully":
			<-r.process.done
			if !r.process.ProcessState.Success() {
				s.t.Fatalf("%s ended with %v", name, r.process.ProcessState)
			}
		default:
			s.t.Fatalf("%s is awaited with the condition %q", name, condition)
		}
	}
}

func (r *replica) root() string { return r.stack.path("containers/" + r.name) }

func (r *replica) mount() {
	must(0, os.MkdirAll(r.root(), 0o700))
	for _, volume := range r.Volumes {
		parts := strings.Split(volume, ":")
		source, target := parts[0], r.root()+parts[1]
		must(0, os.MkdirAll(filepath.Dir(target), 0o700))
		if strings.HasPrefix(source, "./") {
			must(0,
				os.WriteFile(target, []byte(r.localize(string(must(os.ReadFile(filepath.Join(checkout, source)))))),
					0o600))
			continue
		}
		source = r.stack.path("volumes/" + source)
		must(0, os.MkdirAll(source, 0o700))
		must(0, os.Symlink(source, target))
	}
}

var (
	hostAndPort = regexp.MustCompile(`([\w.-]+):(\d{4,5})\b`)
	systemPath  = regexp.MustCompile(`/(etc|var)/`)
)

// localize rewrites the addresses and paths in a text. A host must be one that the container could reach.
func (r *replica) localize(text string) string {
	text = hostAndPort.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		if host == "0.0.0.0" || host == "127.0.0.1" {
			return r.stack.loopback(r.name, port)
		}
		theirs := r.stack.services[host].Networks
		if len(r.Networks) > 0 &&
			!slices.ContainsFunc(r.Networks, func(network string) bool { return slices.Contains(theirs, network) }) {
			r.stack.t.Fatalf("%s shares no network with %s", r.name, host)
		}
		return r.stack.loopback(host, port)
	})
	return systemPath.ReplaceAllString(text, r.root()+"$0")
}

func (r *replica) localizeEach(words []string) (local []string) {
	for _, word := range words {
		local = append(local, r.localize(word))
	}
	return local
}

// command is docker compose exec.
func (r *replica) command(words ...string) *exec.Cmd {
	if script := filepath.Join(checkout, "deploy/bin", words[0]); strings.HasPrefix(words[0], "ebb-") {
		words = append([]string{script}, words[1:]...)
	}
	command := exec.Command(words[0], words[1:]...) //nolint:noctx // a daemon must outlast the test's context, to stop cleanly
	command.Dir, command.Env = r.root(), slices.Clone(r.stack.env)
	for name, value := range r.Environment {
		command.Env = append(command.Env, name+"="+r.localize(value))
	}
	return command
}

func (r *replica) start() {
	args := r.localizeEach(r.Command)
	switch {
	case strings.HasPrefix(r.Image, "nats:"):
		r.startNATS(args)
		return
	case strings.HasPrefix(r.Image, "clickhouse/"):
		args = r.localizeEach([]string{
			"ebb", "serve", "clickhouse", "--data-dir=/var/lib/clickhouse",
			fmt.Sprintf("--clickhouse=http://%s@0.0.0.0:8123", r.Environment["CLICKHOUSE_USER"]),
			"--clickhouse-password-file=" + r.Environment["CLICKHOUSE_PASSWORD_FILE"],
		})
	case r.Entrypoint != nil:
		args = slices.Concat(r.Entrypoint, args)
	case args[0] == "agent": // this machine has neither the container's host name nor its user
		args = slices.Concat([]string{"ebb"}, args, []string{
			"--name", r.Hostname, "--default-user", must(user.Current()).Username, "--allow-root",
		})
	default:
		args = slices.Concat([]string{"ebb"}, args)
	}
	r.process = r.stack.launch(r.command(args...))
}

func (r *replica) startNATS(args []string) {
	options := must(server.ConfigureOptions(flag.NewFlagSet(r.name, flag.ContinueOnError), args, nil, nil, nil))
	if !options.SyncAlways {
		r.stack.t.Errorf("%s acknowledges before it syncs", r.name)
	}
	options.NoSigs = true
	nats := must(server.NewServer(options))
	nats.Start()
	r.stack.t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
}

func (r *replica) awaitHealth() {
	check := r.localizeEach(r.Healthcheck.Test[1:])
	eventually(r.stack.t, r.name+" is healthy", func() bool {
		if r.process != nil {
			select {
			case <-r.process.done:
				r.stack.t.Fatalf("%s ended with %v", r.name, r.process.ProcessState)
			default:
			}
		}
		r.healthy = r.healthy || r.command(check...).Run() == nil
		return r.healthy
	})
}
