// Package email sends messages through an SMTP server.
package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// A Message is one plain-text email.
type Message struct {
	ID            string // the same for each try, so that a mail program can drop a repeat
	From, To      string
	Subject, Text string
	Date          time.Time
}

var usualPorts = map[string]string{"smtp": "587", "smtps": "465"}

// Origin checks the address of a mail server, and returns the part of it that is no secret.
func Origin(address endpoint.Address) (string, error) {
	u, err := url.Parse(address.URL)
	if err != nil || usualPorts[u.Scheme] == "" || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return "", refusal.Invalid.Errorf("the URL should be like smtp://mail.example.org:587 or smtps://USER@mail.example.org")
	}
	if _, inURL := u.User.Password(); inURL || (u.User == nil) != (address.Secret == "") {
		return "", refusal.Invalid.Errorf("to log in to the mail server, put the user in the URL, and give the password as the secret")
	}
	if _, err := newClient(address); err != nil {
		return "", refusal.Invalid.Errorf("the mail server's port should be from 1 to 65535")
	}
	return u.Scheme + "://" + u.Host, nil
}

// newClient insists on TLS, unless the server is on loopback.
func newClient(address endpoint.Address) (*mail.Client, error) {
	u, err := url.Parse(address.URL)
	if err != nil {
		return nil, err
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), usualPorts[u.Scheme])) // the client refuses a port of 0
	options, auth := []mail.Option{mail.WithPort(port)}, mail.SMTPAuthAutoDiscover
	switch ip, _ := netip.ParseAddr(u.Hostname()); { // a name gives the zero address
	case u.Scheme == "smtps":
		options = append(options, mail.WithSSL())
	case ip.IsLoopback() || u.Hostname() == "localhost":
		options, auth = append(options, mail.WithTLSPolicy(mail.NoTLS)), mail.SMTPAuthPlain
	}
	if u.User != nil {
		options = append(options, mail.WithSMTPAuth(auth),
			mail.WithUsername(u.User.Username()), mail.WithPassword(address.Secret))
	}
	return mail.NewClient(u.Hostname(), options...)
}

// Send makes one try, and returns nil if the server has accepted the message.
func Send(ctx context.Context, server endpoint.Address, m Message) *endpoint.Failure {
	client, err := newClient(server)
	if err != nil {
		return &endpoint.Failure{Verdict: endpoint.Gone, Reason: "its URL cannot be read"}
	}
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(msg.FromFormat("Ebb", m.From), msg.To(m.To)); err != nil {
		return endpoint.Refuse("%.200s", err)
	}
	_, domain, _ := strings.Cut(m.From, "@")
	msg.SetMessageIDWithValue(m.ID + "@" + domain)
	msg.SetDateWithValue(m.Date)
	msg.SetGenHeader("Auto-Submitted", "auto-generated") // so that no out-of-office reply comes back
	msg.Subject(m.Subject)
	msg.SetBodyString(mail.TypeTextPlain, m.Text)

	err = client.DialAndSendWithContext(ctx, msg)
	if err == nil || msg.IsDelivered() {
		return nil
	}
	failure := &endpoint.Failure{Reason: fmt.Sprintf("%.200s", strings.ToValidUTF8(err.Error(), ""))}
	if refused, ok := errors.AsType[*mail.SendError](err); ok && refused.ErrorCode()/100 == 5 {
		failure.Verdict = endpoint.Final
	}
	return failure
}
