# What src/profile/call_sites.cpp calls to find the user's code behind a request.

innermost_frame <- function() sys.frame(-1L)

profile_place <- function() whereabouts()$site
