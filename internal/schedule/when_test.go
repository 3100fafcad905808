package schedule

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"pgregory.net/rapid"
)

const stamp = "2006-01-02 15:04"

type fataler interface{ Fatalf(string, ...any) }

func parse(t fataler, schedule, zoneName string, start time.Time) when {
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		t.Fatalf("%v", err)
	}
	w, err := parseWhen(schedule, start, zone)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return w
}

func firings(next func(time.Time) time.Time, after time.Time, n int) (times []string) {
	for range n {
		after = next(after)
		times = append(times, after.UTC().Format(stamp))
	}
	return times
}

// elapses asks systemd when a timer with these OnCalendar lines elapses.
func elapses(t fataler, w when, after time.Time, n int) (times []string) {
	cmd := exec.Command("systemd-analyze", append([]string{
		"calendar", fmt.Sprint("--base-time=@", after.Unix()), fmt.Sprint("--iterations=", n),
	}, w.calendar(after)...)...)
	cmd.Env = append(os.Environ(), "TZ=UTC")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	for _, match := range regexp.MustCompile(`(?:Next elapse|#\d+): \w+ (\S+ \d\d:\d\d):00 UTC`).FindAllSubmatch(out, -1) {
		times = append(times, string(match[1]))
	}
	slices.Sort(times)
	times = slices.Compact(times)
	return times[:min(n, len(times))]
}

func field(low, high int) *rapid.Generator[string] {
	part := rapid.Custom(func(t *rapid.T) string {
		from := rapid.IntRange(low, high).Draw(t, "from")
		to, step := rapid.IntRange(from, high).Draw(t, "to"), rapid.IntRange(1, high).Draw(t, "step")
		return rapid.SampledFrom([]string{
			fmt.Sprint(from), fmt.Sprint(from, "-", to), fmt.Sprint("*/", step), fmt.Sprint(from, "-", to, "/", step), "*",
		}).Draw(t, "form")
	})
	return rapid.Map(rapid.SliceOfN(part, 1, 3), func(parts []string) string { return strings.Join(parts, ",") })
}

func someTime(t *rapid.T) time.Time {
	return time.Unix(rapid.Int64Range(1_800_000_000, 2_000_000_000).Draw(t, "time"), 0).UTC()
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func TestTimersFireWhenCronWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expression := strings.Join([]string{
			field(0, 59).Draw(t, "minute"), field(0, 23).Draw(t, "hour"), field(1, 31).Draw(t, "day"),
			field(1, 12).Draw(t, "month"), field(0, 6).Draw(t, "weekday"),
		}, " ")
		library, err := cron.ParseStandard(expression)
		after := someTime(t)
		if fields := strings.Fields(expression); err == nil {
			spec := library.(*cron.SpecSchedule)
			spec.Dom, spec.Dow = starred(spec.Dom, fields[2]), starred(spec.Dow, fields[4])
			if (spec.Dom|spec.Dow)&star != 0 && list(spec.Dow, 0, 6) != "*" && list(spec.Dom, 1, 31) != "*" {
				spec.Month, fields[3] = 1<<13-2, "*" // or it may be rarer than the library looks ahead
				expression = strings.Join(fields, " ")
			}
		}
		if err != nil || library.Next(after).IsZero() {
			if _, err := parseWhen(expression, after, time.UTC); err == nil {
				t.Fatalf("%s never fires, and was accepted", expression)
			}
			return
		}
		w, want := parse(t, expression, "UTC", after), firings(library.Next, after, 12)
		if timer, daemon := elapses(t, w, after, 12), firings(w.next, after, 12); !slices.Equal(timer, want) || !slices.Equal(daemon, want) {
			t.Fatalf("%s as %q:\ntimer  %q\ndaemon %q\ncron   %q", expression, w.calendar(after), timer, daemon, want)
		}
	})
}

func TestDailyFiresOnceOnEachDayOfTheYear(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{
			"Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham",
		}).Draw(t, "zone")
		daily := fmt.Sprintf("daily %d:%02d", rapid.IntRange(0, 3).Draw(t, "hour"), rapid.IntRange(0, 59).Draw(t, "minute"))
		w := parse(t, daily, zone, time.Time{})
		at := w.next(someTime(t)).In(w.(clock).zone)
		for range 366 {
			next := w.next(at).In(at.Location())
			if next.YearDay() != time.Date(at.Year(), at.Month(), at.Day()+1, 0, 0, 0, 0, time.UTC).YearDay() {
				t.Fatalf("%s fires at %s, and then at %s", daily, at, next)
			}
			at = next
		}
	})
}

func TestTimersWakeEveryInterval(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := someTime(t)
		w := parse(t, fmt.Sprintf("every %dm", rapid.IntRange(1, 5000).Draw(t, "minutes")), "Asia/Kathmandu", start)
		due := w.next(start.Add(time.Duration(rapid.IntRange(0, 9999).Draw(t, "hours")) * time.Hour))
		if got := elapses(t, w, due.Add(-time.Second), 1); got[0] != due.Format(stamp) {
			t.Fatalf("%q elapses at %s, not at %s", w.calendar(start), got, due)
		}
	})
}

func TestFirings(t *testing.T) {
	for _, c := range []struct{ schedule, zone, after, want string }{
		{"0 9 * * 1", "UTC", "2027-01-01 00:00", "2027-01-04 09:00, 2027-01-11 09:00"},
		{"0 9 * * 7", "UTC", "2027-01-01 00:00", "2027-01-03 09:00, 2027-01-10 09:00"},
		{"0 9 * * 5-7/2", "UTC", "2027-01-01 00:00", "2027-01-01 09:00, 2027-01-03 09:00, 2027-01-08 09:00"},
		{"0 0 13 * FRI", "UTC", "2027-01-02 00:00", "2027-01-08 00:00, 2027-01-13 00:00, 2027-01-15 00:00"},
		{"0 0 1-7 * */7", "UTC", "2027-01-01 00:00", "2027-01-03 00:00, 2027-02-07 00:00"},
		{"0 0 */10 * mon", "UTC", "2027-01-01 00:00", "2027-01-11 00:00, 2027-02-01 00:00, 2027-03-01 00:00"},
		{"@monthly", "UTC", "2027-01-02 00:00", "2027-02-01 00:00, 2027-03-01 00:00"},
		{" Daily  6:00 ", "Asia/Kolkata", "2027-01-01 13:47", "2027-01-02 00:30, 2027-01-03 00:30"},
		{"every 30 minutes", "UTC", "2027-01-01 13:47", "2027-01-01 14:17, 2027-01-01 14:47"},
		{"every 1d", "Europe/Berlin", "2027-03-27 12:00", "2027-03-28 12:00, 2027-03-29 12:00"},
		// Daylight saving: the hour on the clock is kept,
		{"daily 06:00", "Europe/Berlin", "2027-03-27 00:00", "2027-03-27 05:00, 2027-03-28 04:00"},
		{"daily 06:00", "America/New_York", "2027-11-06 00:00", "2027-11-06 10:00, 2027-11-07 11:00"},
		// a time that the clock jumps over fires at the jump, unless the next hour serves,
		{"daily 02:30", "Europe/Berlin", "2027-03-27 00:00", "2027-03-27 01:30, 2027-03-28 01:00, 2027-03-29 00:30"},
		{"0,30 2,3 * * sun", "America/New_York", "2040-03-10 00:00", "2040-03-11 07:00, 2040-03-11 07:30, 2040-03-18 06:00"},
		{"30 2 * * mon", "Europe/Berlin", "2027-03-27 00:00", "2027-03-29 00:30"},
		{"@daily", "America/Santiago", "2027-09-04 12:00", "2027-09-05 04:00, 2027-09-06 03:00"},
		{"daily 02:15", "Australia/Lord_Howe", "2027-10-02 00:00", "2027-10-02 15:30, 2027-10-03 15:15"},
		{"30 * * * *", "Europe/Berlin", "2027-03-28 00:00", "2027-03-28 00:30, 2027-03-28 01:30"},
		// one that it shows twice fires once, and an interval takes no notice.
		{"daily 02:30", "Europe/Berlin", "2027-10-30 12:00", "2027-10-31 00:30, 2027-11-01 01:30"},
		{"0 * * * *", "Europe/Berlin", "2027-10-30 23:30", "2027-10-31 00:00, 2027-10-31 02:00"},
		{"every 1h", "Europe/Berlin", "2027-10-30 23:00", "2027-10-31 00:00, 2027-10-31 01:00, 2027-10-31 02:00"},
	} {
		after, _ := time.Parse(stamp, c.after)
		w, want := parse(t, c.schedule, c.zone, after), strings.Split(c.want, ", ")
		timer, daemon := elapses(t, w, after, len(want)), firings(w.next, after, len(want))
		if !slices.Equal(timer, want) || !slices.Equal(daemon, want) {
			t.Errorf("%s in %s:\ntimer  %q\ndaemon %q\nwant   %q", c.schedule, c.zone, timer, daemon, want)
		}
	}
}

func TestBadSchedules(t *testing.T) {
	for schedule, want := range map[string]string{
		"": "empty", "every 30s": "shortest", "every -1h": "shortest", "every 90s": "whole", "every 30": "no length",
		"every": "no length", "every 999d": "longest", "every 1h2d": "no length", "daily": "00:00", "daily 24:00": "00:00",
		"daily 6:00 pm": "00:00", "* * * *": "not 4", "0 0 30 2 *": "ever comes", "0 0 * * 8": "above maximum",
		"@often": "unrecognized", "TZ=UTC": "not 1", "0 0 , * 1": "ever comes",
	} {
		if _, err := parseWhen(schedule, time.Now(), time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", schedule, err, want)
		}
	}
}

func FuzzWhen(f *testing.F) {
	for _, seed := range []string{"every 1h30m", "every 2 days", "daily 06:00", "*/15 1-5 1,15 jan-jun 5-7/2", "@weekly"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, schedule string) {
		now := time.Now()
		w, err := parseWhen(schedule, now, time.UTC)
		if err != nil {
			return
		}
		if next := w.next(now); !next.After(now) || next.Second() != 0 || strings.ContainsAny(strings.Join(w.calendar(now), ""), "%\n\\") {
			t.Errorf("fires at %s, as %q", next, w.calendar(now))
		}
	})
}
