package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestConsoleListsAndSearchesFindWhatIsThere(t *testing.T) {
	c := newCluster(t).start()
	admin := c.visitorWith(c.token("admin"))
	ended := c.submit("--name Moonshot", "true")
	c.ebb("wait", ended)
	unnamed := c.ebb("submit", "-q", "--hold", "--", "python", "Train.py")
	digits := c.submit("--hold --name 2027", "true")
	c.submit("--hold --array 1-6000", "true")

	admin.sees("/console/jobs?state=ended&find=moonSHOT", http.StatusOK, `id="job-`+ended+`"`)
	admin.sees("/console/jobs?find=train.py", http.StatusOK, `id="job-`+unnamed+`"`)
	admin.sees("/console/jobs?find=2027", http.StatusOK, `id="job-`+digits+`"`)
	admin.sees("/console/jobs?state=waiting&page="+digits, http.StatusOK, "2 older jobs waiting")
	admin.sees("/console/budgets?find=DEFAULT", http.StatusOK, `id="budget-default"`)
	admin.sees("/console/events?budget=nosuch", http.StatusOK, `name="budget" value="nosuch"`, "callout")
	admin.sees("/console/invoices?organization=nosuch", http.StatusOK, "No invoice matches", `value="nosuch"`)
	admin.sees("/console/jobs/"+ended, http.StatusOK, "topic=all", "!Cancel job")

	stubborn := c.submit("--notice 5m", `trap "" TERM; echo ready; await done`)
	eventually(t, "the job ignores its notice", func() bool {
		said, _, _ := c.try("logs", stubborn)
		return strings.Contains(said, "ready")
	})
	c.ebb("cancel", stubborn)
	admin.sees("/console/jobs/"+stubborn, http.StatusOK, "It has been cancelled", "Its notice period ends at",
		"!Cancel job")
	c.write("done", "")

	earlier := *admin
	admin.post("/console/sign-in", url.Values{"token": {c.ebb("token", "create", "--user", "ada")}})
	if code, body := earlier.post("/console/jobs/"+digits+"/cancel", nil); code != http.StatusUnauthorized ||
		!strings.Contains(body, "nothing was changed") {
		t.Errorf("the session that was replaced gets %d: %s", code, body)
	}
}
