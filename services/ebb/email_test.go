package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// labProgram finds one that make test installs.
func labProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(checkout, "bin/lab/bin", name))
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", name)
	} else if err != nil {
		t.Skipf("%s is not installed; make lab installs it", name)
	}
	return path
}

// A mailServer is a real SMTP server, Mailpit, that asks for a password.
type mailServer struct {
	*cluster
	program, smtp, api string
	process            *daemon
}

type email struct {
	Subject, Snippet string
	To, Bcc          []struct{ Address string }
}

func (m *mailServer) start() {
	m.process = m.launch(exec.CommandContext(m.t.Context(), m.program, "--smtp", m.smtp, "--listen", m.api,
		"--database", m.path("mail.db"), "--disable-version-check", "--smtp-disable-rdns",
		"--smtp-auth-file", m.write("mail.users", "ebb:sesame"), "--smtp-auth-allow-insecure"))
	eventually(m.t, "the mail server listens", func() bool { return m.inbox() != nil })
}

// inbox returns nil while the server is not there.
func (m *mailServer) inbox() []email {
	request := must(http.NewRequestWithContext(m.t.Context(), http.MethodGet, "http://"+m.api+"/api/v1/messages", nil))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var list struct{ Messages []email }
	must(0, json.NewDecoder(response.Body).Decode(&list))
	return list.Messages
}

func (m *mailServer) receives(to, subject, text string) {
	m.t.Helper()
	eventually(m.t, to+" gets "+subject, func() bool {
		return slices.ContainsFunc(m.inbox(), func(e email) bool {
			return len(e.To) == 1 && e.To[0].Address == to && len(e.Bcc) == 0 && e.Subject == subject &&
				strings.Contains(e.Snippet, text)
		})
	})
}

const emailConfig = `
budgets: [{name: lab, hp_limit: 4, spending_limit: 10, managers: [mia]}]
notifications: {default_domain: lab.example, allowed_addresses: [ada@home.example]}
prices: {currency: EUR, rates: [{class: hp, per_gpu_hour: 2}]}
`

func TestEmail(t *testing.T) {
	program := labProgram(t, "mailpit")
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", emailConfig))
	m := &mailServer{cluster: c, program: program, smtp: freeAddress(t), api: freeAddress(t)}
	m.start()
	c.ebb("destination", "add", "mail", "--kind", "email", "--url", "smtp://ebb@"+m.smtp, "--from", "ebb@lab.example",
		"--secret-file", c.write("password", "sesame"))
	ada := c.ebb("token", "create", "--user", "ada")
	c.fails(2, "sends no email to", "notify", "--token", ada, "--address", "ada@elsewhere.example")
	c.ebb("notify", "--token", ada, "--on", "failed,evicted")
	c.ebb("notify", "--token", c.ebb("token", "create", "--user", "mia"), "--on", "budget")

	c.awaitState(c.submit("--token "+ada, "true"), ebbv1.State_STATE_SUCCEEDED) // which she has not asked about
	c.submit("--token "+ada+" --name sweep --array 1-6", `[ $EBB_ARRAY_INDEX -gt 2 ]`)
	m.receives("ada@lab.example", "Array 2 (sweep) ended with 4 of 6 jobs successful", "Failed: 2")

	victim := c.submit("--token "+ada+" --class unallocated --gpus 4 --no-requeue --notify evicted", "await done")
	c.awaitState(victim, ebbv1.State_STATE_RUNNING)
	c.submit("--class hp --gpus 4 --time 1h --notice 1s", "true")
	m.receives("ada@lab.example", "Job "+victim+" was evicted", "ebb job "+victim)
	m.receives("mia@lab.example", "Budget lab is near its spending limit", "of its monthly limit of 10")

	m.process.end(syscall.SIGTERM)
	script := "#!/bin/sh\n#SBATCH --mail-type=BEGIN,END --mail-user=%s\n"
	home := c.ebb("submit", "-q", "--token", ada, c.write("home.sbatch", fmt.Sprintf(script, "ada@home.example")))
	eventually(t, "a try fails", func() bool { return strings.Contains(c.ebb("destination", "list", "-o", "json"), "refused") })
	m.start()
	m.receives("ada@home.example", "Job "+home+" (home.sbatch) started", "")
	m.receives("ada@home.example", "Job "+home+" (home.sbatch) succeeded", "")

	c.fails(2, "no control characters", "submit", "--name", "x\r\nBcc: eve@evil.example", "--", "true")
	const name = "x\u2028Bcc: eve@evil.example\u2029." // line breaks that are not control characters
	id, note, _ := c.try("submit", "-q", "--token", ada, "--name", name,
		c.write("away.sbatch", fmt.Sprintf(script, "eve@evil.example")))
	if !strings.Contains(note, `sends no email to "eve@evil.example"`) {
		t.Errorf("an address that is not allowed got the note %q", note)
	}
	m.receives("ada@lab.example", "Job "+strings.TrimSpace(id)+" ("+name+") succeeded", "")
	if inbox := m.inbox(); len(inbox) != 7 {
		t.Errorf("there are %d emails, want 7: %v", len(inbox), inbox)
	}
	c.stopAndAudit()
}
