package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

func TestWebhooksAreSignedAndResent(t *testing.T) {
	c := newCluster(t).start()
	var mu sync.Mutex
	var verifier *standardwebhooks.Webhook // until there is one, all is refused
	var received string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body := must(io.ReadAll(r.Body)); verifier != nil && verifier.Verify(body, r.Header) == nil {
			received += string(body) + "\n"
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer receiver.Close()

	member := c.ebb("token", "create", "--user", "ada")
	if code, body := c.request(http.MethodPost, "/v1/destinations", member, `{"name":"mine"}`); code != http.StatusForbidden {
		t.Errorf("a member got %d %s", code, body)
	}
	if _, complaint, code := c.try("destination", "add", "plain", "--url", "http://hook.invalid/hush"); code != 2 ||
		!strings.Contains(complaint, "must be https") {
		t.Errorf("plain http gave %d: %s", code, complaint)
	}
	secret := c.ebb("destination", "add", "erp", "--url-file", c.write("url", receiver.URL+"/hush?key=hush"))
	c.ebb("wait", c.submit("--gpus 1", "true"))
	eventually(t, "the job's end has failed", func() bool {
		return strings.Contains(c.ebb("deliveries", "--failed"), "job.ended 1")
	})

	mu.Lock()
	verifier = must(standardwebhooks.NewWebhook(secret))
	mu.Unlock()
	c.ebb("deliveries", "resend", "erp", "--all")
	eventually(t, "the job's end is verified", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(received, `"type":"job.ended"`)
	})
	shown := c.ebb("deliveries", "pause") + "\n" + c.ebb("deliveries")
	if all := shown + c.ebb("events", "-o", "json") + c.up.said(); strings.Contains(all, secret) ||
		strings.Contains(all, "hush") {
		t.Error("a secret is in a log")
	}
	c.ebb("wait", c.submit("--gpus 1", "true"))
	if _, complaint, code := c.try("destination", "remove", "erp"); code != 2 ||
		!strings.Contains(complaint, "--discard") {
		t.Errorf("removing a destination with unsent events gave %d: %s", code, complaint)
	}
	c.ebb("destination", "remove", "erp", "--discard")
	c.stopAndAudit()
	t.Log(shown, "\n", received)
}

// A meter is a Stripe that takes every meter event, and so shows any that is sent twice.
type meter struct {
	mu     sync.Mutex
	events []string
}

func (m *meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, r.FormValue("payload[stripe_customer_id]")+" "+r.FormValue("payload[value]"))
	must(0, json.NewEncoder(w).Encode(map[string]string{"identifier": r.FormValue("identifier")}))
}

func (m *meter) has(events ...string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Equal(m.events, events)
}

func TestStripeGetsEachChargeOnceThroughARenameAndARestore(t *testing.T) {
	c, received := newCluster(t), &meter{}
	stripe := httptest.NewServer(received)
	defer stripe.Close()
	c.writePast()
	c.start()
	eventually(t, "the past is charged", func() bool {
		return strings.Contains(c.ebb("events", "--type", "charge_posted"), "charge 3.1.2")
	})

	address := []string{"--url", stripe.URL, "--secret-file", c.write("key", "sk_test_hush\n")}
	add := slices.Concat(strings.Fields("destination add stripe --kind stripe --meter ebb_charges --currency EUR"),
		address)
	for flags, want := range map[string]string{
		"--after 99999":                   "the end of the log",
		"--currency eur":                  "currency should be",
		"--meter sk_test_hush":            "meter should be",
		"--topics jobs":                   "charges alone",
		"--customer vision/robots=cus_1":  "not a top-level budget",
		"--customer vision=sk_test_hush":  "should be an id",
		"--secret-file sk_test_hush":      "cannot read the file given with",
		"--kind webhook":                  "a signing secret is",
		"--url " + stripe.URL + "?k=hush": "use --url-file",
	} {
		if _, said, code := c.try(slices.Concat(add, strings.Fields(flags))...); code != 2 ||
			!strings.Contains(said, want) || strings.Contains(said, "hush") {
			t.Errorf("%s gave %d: %s", flags, code, said)
		}
	}

	// The charges that --after reaches back for wait, while their organization is renamed.
	c.ebb("deliveries", "pause")
	c.ebb(slices.Concat(add, strings.Fields("--after 0 --customer vision=cus_1"))...)
	c.ebb("apply", "-f",
		c.write("renamed.yaml", strings.Replace(pricedCluster, "name: vision", "name: sight, formerly: vision", 1)))
	c.ebb("deliveries", "resume")
	eventually(t, "sight's charges are sent", func() bool { return received.has("cus_1 19753072", "cus_1 29629608") })
	c.ebb("deliveries", "pause") // which has the outcomes recorded at once
	eventually(t, "that is recorded", func() bool { return strings.Count(c.ebb("deliveries"), " sent ") == 2 })
	c.ebb("deliveries", "resume")

	c.ebb("audit", "export", "backup")
	c.stopAndAudit()
	must(0, os.Rename(c.path("data"), c.path("lost")))
	c.ebb("audit", "restore", "backup", "--data-dir", "data")
	must(0, os.Rename(c.path("lost/agent"), c.path("data/agent")))
	c.start()
	c.fails(2, "give both", "destination", "update", "stripe", "--customer", "speech=cus_2")
	if listed := c.ebb(slices.Concat(strings.Fields("destination update stripe --customer speech=cus_2"), address)...); !strings.Contains(listed, " paused ") {
		t.Errorf("after a restore it is\n%s", listed)
	}
	if failed := c.ebb("deliveries", "--failed"); !strings.Contains(failed, "speech has no customer") {
		t.Errorf("the poison queue is\n%s", failed)
	}
	c.ebb("deliveries", "resend", "stripe", "--all")
	c.ebb("deliveries", "resume")
	eventually(t, "speech's charge alone follows", func() bool {
		return received.has("cus_1 19753072", "cus_1 29629608", "cus_2 8000000")
	})
	c.stopAndAudit()
}
