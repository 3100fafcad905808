package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"sylph-sbx/internal/text"
)

const (
	day         = 24 * time.Hour
	maxInterval = 366 * day
	maxWhen     = 1024 // bytes
	// foresight is for how long a timer knows the clock's jumps.
	foresight = 30 * 365 * day
	// star is the library's mark on a day or weekday that must match along with the other.
	star = 1 << 63
)

// when is a parsed schedule. It fires on whole minutes.
type when interface {
	// next returns the first firing after a time.
	next(after time.Time) time.Time
	// calendar returns OnCalendar values that elapse at every firing after a time.
	calendar(after time.Time) []string
}

// parseWhen reads a schedule. An interval counts from start; the others follow
// the clock of zone.
func parseWhen(schedule string, start time.Time, zone *time.Location) (w when, err error) {
	words := strings.Fields(strings.ToLower(schedule))
	switch {
	case len(words) == 0 || len(schedule) > maxWhen:
		err = fmt.Errorf("it is empty, or longer than %d bytes", maxWhen)
	case words[0] == "every" || words[0] == "@every":
		w, err = parseInterval(strings.Join(words[1:], ""), start)
	case words[0] == "daily":
		w, err = parseDaily(strings.Join(words[1:], " "), zone)
	default:
		w, err = parseClock(words, zone)
	}
	if err != nil {
		return nil, text.Hint(fmt.Errorf("schedule %q: %w", text.Line(schedule, 60), err),
			`write "every 30m", "daily 06:00" or "0 6 * * mon-fri", in quotes`)
	}
	return w, nil
}

// interval fires at start and every period from there, whatever the clock shows.
type interval struct {
	start  time.Time
	period time.Duration
}

func parseInterval(length string, start time.Time) (when, error) {
	number := strings.TrimRight(length, "abcdefghijklmnopqrstuvwxyz")
	unit, scale := length[len(number):], time.Duration(1)
	switch strings.TrimSuffix(unit, "s") {
	case "min", "minute":
		unit = "m"
	case "hr", "hour":
		unit = "h"
	case "d", "day":
		unit, scale = "h", 24
	case "w", "week":
		unit, scale = "h", 7*24
	}
	if number == "" {
		number = "1" // "every hour"
	}
	period, err := time.ParseDuration(number + unit)
	switch {
	case err != nil || scale > 1 && strings.ContainsAny(number, "hms"):
		return nil, fmt.Errorf("%q is no length of time", length)
	case period > maxInterval/scale:
		return nil, errors.New("the longest interval is 366d")
	case period <= 0 || period*scale < time.Minute:
		return nil, errors.New("the shortest interval is 1m")
	case period*scale%time.Minute != 0:
		return nil, errors.New("an interval is a whole number of minutes")
	}
	return interval{start.Truncate(time.Minute), period * scale}, nil
}

func (i interval) next(after time.Time) time.Time {
	return i.start.Add((max(after.Sub(i.start), 0)/i.period + 1) * i.period)
}

// calendar covers each time of day on which a firing can fall, since only a
// calendar timer catches up after a shutdown. For a period such as 7m it also
// elapses in between, and nothing is due then.
func (i interval) calendar(time.Time) []string {
	var hours, minutes uint64
	at := i.start.UTC()
	for range day / time.Minute {
		hours, minutes = hours|1<<at.Hour(), minutes|1<<at.Minute()
		at = at.Add(i.period % day)
	}
	return []string{fmt.Sprintf("*-*-* %s:%s:00 UTC", list(hours, 0, 23), list(minutes, 0, 59))}
}

// clock fires when the local clock shows a matching time.
type clock struct {
	*cron.SpecSchedule // matches what the clock shows, written as a time in UTC
	zone               *time.Location
}

func parseDaily(timeOfDay string, zone *time.Location) (when, error) {
	at, err := time.Parse("15:04", strings.TrimPrefix(timeOfDay, "at "))
	if err != nil {
		return nil, errors.New("daily needs a time from 00:00 to 23:59")
	}
	return parseClock([]string{strconv.Itoa(at.Minute()), strconv.Itoa(at.Hour()), "*", "*", "*"}, zone)
}

func parseClock(fields []string, zone *time.Location) (when, error) {
	if len(fields) == 5 {
		fields[4] = sundayAsZero(fields[4])
	} else if len(fields) != 1 || fields[0][0] != '@' {
		return nil, fmt.Errorf("a cron expression has 5 fields, not %d", len(fields))
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	c := clock{parsed.(*cron.SpecSchedule), zone} // only @every gives another type
	c.Location = time.UTC
	if len(fields) == 5 {
		c.Dom, c.Dow = starred(c.Dom, fields[2]), starred(c.Dow, fields[4])
	}
	if c.Dom == 0 || c.Dow == 0 || c.Next(time.Now()).IsZero() {
		return nil, errors.New("no such time ever comes")
	}
	return c, nil
}

// starred marks a field that starts with *, as cron does. The library leaves out */7.
func starred(bits uint64, field string) uint64 {
	if strings.IndexAny(field, "*?") == 0 {
		return bits | star
	}
	return bits &^ star
}

// sundayAsZero rewrites day 7, which crontabs allow and the library does not.
func sundayAsZero(weekdays string) string {
	parts := strings.Split(weekdays, ",")
	for i, part := range parts {
		days, step, _ := strings.Cut(part+"/1", "/")
		every, _ := strconv.Atoi(strings.TrimSuffix(step, "/1"))
		first, err := strconv.Atoi(strings.TrimSuffix(days, "-7"))
		if err != nil || every < 1 || first < 0 || first > 7 || days != "7" && !strings.HasSuffix(days, "-7") {
			continue
		}
		var each []string
		for weekday := first; weekday <= 7; weekday += min(every, 8) {
			each = append(each, strconv.Itoa(weekday%7))
		}
		parts[i] = strings.Join(each, ",")
	}
	return strings.Join(parts, ",")
}

// next serves a time that the clock shows twice at its first showing. One that
// the clock jumps over is served at the jump, unless every hour has its firing.
func (c clock) next(after time.Time) time.Time {
	for shown := c.Next(after.UTC().Add(c.offset(after))); !shown.IsZero(); shown = c.Next(shown) {
		if at, jumped := c.reaches(shown); at.After(after) && (!jumped || !c.hourly()) {
			return at
		}
	}
	return after.Add(foresight) // the library looks five years ahead
}

// reaches returns when the clock first shows a time, or jumps over it.
func (c clock) reaches(shown time.Time) (at time.Time, jumped bool) {
	before, later := c.offset(shown.Add(-day)), c.offset(shown.Add(day))
	for _, offset := range []time.Duration{before, later} {
		if at := shown.Add(-offset); c.offset(at) == offset {
			return at, false
		}
	}
	at, _ = shown.Add(-before).In(c.zone).ZoneBounds()
	return at, true
}

func (c clock) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

func (c clock) hourly() bool { return list(c.Hour, 0, 23) == "*" }

// calendar names each firing at a jump by its date, as systemd has none there.
func (c clock) calendar(after time.Time) []string {
	lines := c.patterns()
	for at := after; !c.hourly() && at.Sub(after) < foresight; at = at.Add(day) {
		if c.offset(at.Add(day)) <= c.offset(at) {
			continue
		}
		if jump, _ := at.Add(day).In(c.zone).ZoneBounds(); c.next(jump.Add(-time.Second)).Equal(jump) {
			lines = append(lines, jump.UTC().Format(time.DateTime)+" UTC")
		}
	}
	return lines
}

func (c clock) patterns() []string {
	var weekdays []string
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if c.Dow&(1<<weekday) != 0 {
			weekdays = append(weekdays, weekday.String()[:3])
		}
	}
	line := func(days string) string {
		at := fmt.Sprintf("*-%s-%s %s:%s:00", list(c.Month, 1, 12), days, list(c.Hour, 0, 23), list(c.Minute, 0, 59))
		if c.zone != time.Local {
			at += " " + c.zone.String()
		}
		return at
	}
	byDate, on := line(list(c.Dom, 1, 31)), strings.Join(weekdays, ",")+" "
	switch {
	case (c.Dom|c.Dow)&star == 0: // cron fires on either; one OnCalendar line needs both
		return []string{byDate, on + line("*")}
	case len(weekdays) == 7:
		return []string{byDate}
	}
	return []string{on + byDate}
}

// list writes the set bits from low to high as a field of OnCalendar.
func list(bits uint64, low, high int) string {
	var values []string
	for value := low; value <= high; value++ {
		if bits&(1<<value) != 0 {
			values = append(values, fmt.Sprintf("%02d", value))
		}
	}
	if len(values) > high-low {
		return "*"
	}
	return strings.Join(values, ",")
}
