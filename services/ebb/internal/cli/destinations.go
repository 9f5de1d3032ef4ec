package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const maxSecretFile = 4096

var oneDestination = takes(1, 1, "one destination's name")

func destinationCommand() *cobra.Command {
	return parent("destination", "Manage where email, charges, invoices and job events are sent",
		addDestinationCommand(), listDestinationsCommand(), updateDestinationCommand(), removeDestinationCommand())
}

// destinationFlags are those that add and update share.
type destinationFlags struct {
	url, urlFile, secret, secretFile, from, meter string
	topics                                        []ebbv1.Topic
	customers                                     map[string]string
}

func addDestinationFlags(command *cobra.Command) *destinationFlags {
	f, flags := &destinationFlags{}, command.Flags()
	flags.StringVar(&f.url, "url", "", "the `URL` of the webhook, of Stripe's API, or of the mail server")
	flags.StringVar(&f.urlFile, "url-file", "", "a `FILE` with a URL that holds a secret, or - for standard input")
	flags.StringVar(&f.secretFile, "secret-file", "",
		"a `FILE` with Stripe's key, the SMTP password or the signing secret, or - for standard input")
	flags.StringVar(&f.from, "from", "", "the sender's `ADDRESS`, for email")
	flags.Var(enumOf[ebbv1.Topic]("TOPIC_", ebbv1.Topic_name)[:ebbv1.Topic_TOPIC_JOBS].several(&f.topics, "TOPICS", ""), "topics",
		"the topics to send to a webhook: any of charges, invoices and jobs")
	flags.StringVar(&f.meter, "meter", "", "the event `NAME` of the meter at Stripe")
	flags.StringToStringVar(&f.customers, "customer", nil,
		"an organization's Stripe customer id, as `ORG=ID`; the ID may be none; may be repeated")
	command.MarkFlagsMutuallyExclusive("url", "url-file")
	return f
}

func (f *destinationFlags) read() (err error) {
	if mayHoldSecret(f.url) {
		return refusal.Invalid.Errorf(
			"a URL with a user or a query may contain a secret, and other users can see your command line; " +
				"use --url-file")
	}
	if f.urlFile != "" {
		f.url, err = readSecret("--url-file", f.urlFile)
	}
	if f.secretFile != "" && err == nil {
		f.secret, err = readSecret("--secret-file", f.secretFile)
	}
	return err
}

// mayHoldSecret lets an SMTP URL name its user, whose password is given apart.
func mayHoldSecret(text string) bool {
	if u, err := url.Parse(text); err == nil && strings.HasPrefix(u.Scheme, "smtp") {
		_, hasPassword := u.User.Password()
		return hasPassword
	}
	return strings.ContainsAny(text, "@?")
}

// readSecret does not repeat the path, in case it is the secret itself.
func readSecret(flag, path string) (_ string, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return "", refusal.Invalid.Errorf("cannot read the file given with %s", flag)
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSecretFile))
	secret := strings.TrimSpace(string(data))
	if err != nil || secret == "" || len(data) == maxSecretFile {
		return "", refusal.Invalid.Errorf("the file given with %s must contain one short line", flag)
	}
	return secret, nil
}

func addDestinationCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a webhook, Stripe or email destination, which receives events from now on",
		Example: `  ebb destination add erp --url https://erp.example.com/ebb --topics invoices > erp.secret
  ebb destination add stripe --kind stripe --url https://api.stripe.com --secret-file stripe.key \
      --meter ebb_charges --currency USD --customer vision=cus_Nff9rFeUfN
  ebb destination add mail --kind email --url smtp://mail.example.org --from ebb@example.org`,
		Args: oneDestination,
	}
	request, flags := &ebbv1.CreateDestinationRequest{}, command.Flags()
	flags.Var(enumOf[ebbv1.DestinationKind]("DESTINATION_KIND_", ebbv1.DestinationKind_name).one(&request.Kind, "KIND",
		"webhook"), "kind", "webhook, stripe or email")
	f := addDestinationFlags(command)
	flags.StringVar(&request.Currency, "currency", "", "the `CODE` of the currency of the price at Stripe")
	flags.Var(value(&request.AfterPosition, "POSITION", "", given(whole[uint64](0, math.MaxInt64))), "after",
		"send events after this position in the event log (default the end of the log)")
	command.MarkFlagsOneRequired("url", "url-file")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		if err := f.read(); err != nil {
			return err
		}
		request.Name, request.Url, request.Secret = args[0], f.url, f.secret
		request.Topics, request.Meter, request.Customers, request.From = f.topics, f.meter, f.customers, f.from
		added, err := r.CreateDestination(ctx, request)
		if err != nil {
			return err
		}
		return r.print(added, func(w io.Writer) error {
			if added.GetSecret() == "" {
				return show.Destinations(w, added)
			}
			fmt.Fprintf(os.Stderr, "The webhooks of %s are signed with a new secret. Store it safely, "+
				"because Ebb cannot show it again.\n",
				added.GetName())
			_, err := fmt.Fprintln(w, added.GetSecret())
			return err
		})
	})
}

func updateDestinationCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change a destination, and enable it if it is disabled",
		Example: "  ebb destination update stripe --secret-file stripe.key",
		Args:    oneDestination,
	}
	f := addDestinationFlags(command)
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		if err := f.read(); err != nil {
			return err
		}
		updated, err := r.UpdateDestination(ctx, &ebbv1.UpdateDestinationRequest{
			Name: args[0], Url: f.url, Secret: f.secret, Topics: f.topics, Meter: f.meter, Customers: f.customers,
			From: f.from,
		})
		if err != nil {
			return err
		}
		return r.print(updated, func(w io.Writer) error { return show.Destinations(w, updated) })
	})
}

func removeDestinationCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a destination after all its events have been sent",
		Example: "  ebb destination remove stripe\n  ebb destination remove erp --discard",
		Args:    oneDestination,
	}
	discard := command.Flags().Bool("discard", false,
		"discard unsent charges and other unsent events, and any credit that customers have")
	removed := func(d *ebbv1.Destination) string {
		if *discard {
			return fmt.Sprintf("destination %s is removed, and any unsent events are discarded", d.GetName())
		}
		return fmt.Sprintf("destination %s is removed", d.GetName())
	}
	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		return forEach(ctx, r, names, removed, func(name string) (*ebbv1.Destination, error) {
			return r.DeleteDestination(ctx, &ebbv1.DeleteDestinationRequest{Name: name, Discard: *discard})
		})
	})
}

func listDestinationsCommand() *cobra.Command {
	return destinationsAfter("destination", "list", "List the destinations", func(ctx context.Context, r *remote) (*ebbv1.ListDestinationsResponse, error) {
		return r.ListDestinations(ctx, &ebbv1.ListDestinationsRequest{})
	})
}

// destinationsAfter makes a command that shows the destinations as a call returns them.
func destinationsAfter(
	parent, use, short string, call func(context.Context, *remote) (*ebbv1.ListDestinationsResponse, error),
) *cobra.Command {
	return onCluster(&cobra.Command{
		Use: use, Short: short, Example: "  ebb " + parent + " " + use, Args: noArguments,
	}, func(ctx context.Context, r *remote, _ []string) error {
		list, err := call(ctx, r)
		if err != nil {
			return err
		}
		return r.print(list, func(w io.Writer) error {
			if list.GetPaused() {
				fmt.Fprintln(os.Stderr, "Deliveries are paused. To resume them, run: ebb deliveries resume")
			}
			return show.Destinations(w, list.GetDestinations()...)
		})
	})
}
