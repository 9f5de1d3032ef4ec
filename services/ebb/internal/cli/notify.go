package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

var occasions = enumOf[ebbv1.Occasion]("OCCASION_", ebbv1.Occasion_name)

func parseOccasions(text string) ([]ebbv1.Occasion, error) {
	if text == "never" {
		return nil, nil
	}
	list, err := listOf(occasions.parse)(text)
	if err != nil {
		return nil, errors.New("expected some of " + strings.Join(occasions, ", ") + ", with commas between, or never")
	}
	return list, nil
}

func parseNotify(text string) (*ebbv1.NotificationChoice, error) {
	list, err := parseOccasions(text)
	return &ebbv1.NotificationChoice{Occasions: list}, err
}

func notifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "notify",
		Short: "Show or change which emails you get",
		Long: `Show or change which emails you get. New settings apply to the jobs that you submit afterwards. An array
sends one summary when its last job has ended.

The occasion "budget" is for managers. It sends an email when a budget has spent or promised 80% of its
spending limit.`,
		Example: "  ebb notify --on failed,evicted\n  ebb notify --address ada@example.org\n  ebb notify --on never",
		Args:    noArguments,
	}
	choice, flags := &ebbv1.NotificationChoice{}, command.Flags()
	flags.Var(value(&choice.Occasions, "OCCASIONS", "", parseOccasions), "on",
		"when to send email: some of "+strings.Join(occasions, ", ")+"; or never")
	flags.StringVar(&choice.Address, "address", "",
		"the `ADDRESS` to send email to; an empty value restores your default")
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		settings, err := r.GetNotifications(ctx, &ebbv1.GetNotificationsRequest{})
		if err == nil && (flags.Changed("on") || flags.Changed("address")) {
			if !flags.Changed("on") {
				choice.Occasions = settings.GetChoice().GetOccasions()
			}
			if !flags.Changed("address") {
				choice.Address = settings.GetChoice().GetAddress()
			}
			settings, err = r.SetNotifications(ctx, &ebbv1.SetNotificationsRequest{Choice: choice})
		}
		if err != nil {
			return err
		}
		return r.print(settings, func(w io.Writer) error { return show.Notifications(w, settings) })
	})
}
