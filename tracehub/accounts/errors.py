from rest_framework.exceptions import APIException


class Refused(APIException):
    """A service will not do what was asked. The message is for the user, by whichever route they came."""

    status_code = 409
